import { randomInt } from 'node:crypto';
import { applyDefaults } from '../../core/defaults/proxy-defaults';
import { withCapture } from '../../core/engines/capture';
import type { Engine } from '../../core/engines/engine';
import { bridgeRequest } from '../../core/protocols/bridge/request';
import { DIALECT_PATHS, type Dialect } from '../../core/protocols/dialect';
import type { Addition } from '../../core/protocols/exchange';
import { protectIntegers, restoreIntegers } from '../../core/support/big-integers';
import { ShapeError } from '../../core/support/decode';
import { asObject, canonicalJson, type JsonObject, tryParseJson, withoutUndefined } from '../../core/support/json';
import type { Upstream } from '../upstreams/registry';

/** A client's request as it arrived. */
export interface Asked {
  dialect: Dialect;
  /** Below the upstream's base URL, with its query. */
  path: string;
  bytes: Buffer;
  text: string;
  /** Absent if the body is not a JSON object. */
  json?: JsonObject;
}

export function readAsked(dialect: Dialect, path: string, bytes: Buffer): Asked {
  const text = bytes.toString('utf8');
  return { dialect, path, bytes, text, json: asObject(tryParseJson(protectIntegers(text))) };
}

/** What goes to the upstream for one client request, and why it differs. */
export interface Plan {
  dialect: Dialect;
  path: string;
  bytes: Buffer;
  text: string;
  json?: JsonObject;
  bridged: boolean;
  captures: boolean;
  added: Addition[];
  notes: string[];
}

export interface Planning {
  upstream: Upstream;
  /** Asks the upstream what it is, so it is called only when that matters. */
  engine(): Promise<Engine>;
  sessionKwargs?: JsonObject;
  bridged: boolean;
  /** False once the upstream has refused the training fields. */
  triesTrainingFields: boolean;
}

export const unchanged = (asked: Asked): Plan => ({ ...asked, bridged: false, captures: false, added: [], notes: [] });

/** Bridges, then applies defaults, then asks for tokens. Throws a `ShapeError` for a request that deserves a 400. */
export async function planCall(
  asked: Asked,
  { upstream, engine, sessionKwargs, bridged, triesTrainingFields }: Planning,
): Promise<Plan> {
  if (!asked.json) {
    if (bridged)
      throw new ShapeError('', 'The request body is not a JSON object, or is nested more than 256 levels deep');
    return unchanged(asked);
  }
  const dialect = bridged ? 'chat' : asked.dialect;
  const captures = upstream.capture === 'tokens' && dialect === 'chat';
  const known = bridged || captures || upstream.sampling?.repetition_penalty !== undefined ? await engine() : undefined;
  const { body: translated, notes } =
    bridged && known ? bridgeRequest(asked.json, known.reasoningField) : { body: asked.json, notes: [] };

  const defaults = {
    sampling: upstream.sampling,
    configuredKwargs: upstream.chatTemplateKwargs,
    sessionKwargs,
    spellings: known?.spellings,
  };
  const { body: defaulted, added } = applyDefaults(translated, dialect, defaults);
  const body = captures && known ? askForTokens(defaulted, known, triesTrainingFields) : defaulted;
  for (const field of body === defaulted ? [] : Object.keys({ ...defaulted, ...body })) {
    if (body[field] !== defaulted[field] && canonicalJson(body[field]) !== canonicalJson(defaulted[field]))
      added.push({ field, value: body[field], layer: 'capture' });
  }
  if (body === asked.json) return unchanged(asked);
  const text = restoreIntegers(JSON.stringify(body));
  const path = bridged ? (known?.chatPath ?? DIALECT_PATHS.chat) : asked.path;
  return { dialect, path, text, bytes: Buffer.from(text), json: body, bridged, captures, added, notes };
}

function askForTokens(request: JsonObject, engine: Engine, triesTrainingFields: boolean): JsonObject {
  const trainingMetadata =
    triesTrainingFields && engine.mayServeTrainingMetadata === true && Number(request.n ?? 1) === 1;
  // An explicit false only says what the client wants back, and its reply is trimmed to that.
  const open = Object.fromEntries(
    Object.entries(request).filter(
      ([key, value]) => value !== false || !/^(logprobs|return_token_ids|return_training_metadata)$/.test(key),
    ),
  );
  const body = withCapture(open, engine, {
    mode: 'exact',
    alternatives: 0,
    trainingMetadata,
    seed: randomInt(2 ** 31),
  });
  return request.logprobs === true ? withoutUndefined({ ...body, top_logprobs: request.top_logprobs }) : body;
}
