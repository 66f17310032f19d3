import { randomInt } from 'node:crypto';
import { applyDefaults } from '../../core/defaults/proxy-defaults';
import { type Capture, withCapture } from '../../core/engines/capture';
import type { Engine } from '../../core/engines/engine';
import { chat } from '../../core/protocols';
import { type Protocol, pathOf } from '../../core/protocols/protocol';
import { protectIntegers, restoreIntegers } from '../../core/support/big-integers';
import {
  asObject,
  asString,
  canonicalJson,
  type JsonObject,
  tryParseJson,
  withoutUndefined,
} from '../../core/support/json';
import { ShapeError } from '../../core/support/shape-error';
import type { Addition } from '../../core/trace/exchange';
import { type Caller, engineBehind } from '../upstreams/detect';
import type { Upstream } from '../upstreams/registry';
import { applyFallbacks, bridgeFallbacks, captureFallbacks, describeFallbacks, type Fallback } from './fallbacks';

/** A request as its caller made it. */
export interface CallRequest {
  protocol: Protocol;
  /** Below the upstream's base URL, with its query. */
  path: string;
  bytes: Buffer;
  text: string;
  /** Absent if the body is not a JSON object. */
  json?: JsonObject;
  /** `json` with the earlier turns that it names by id written out. Absent if it names none. */
  whole?: JsonObject;
}

export function readRequest(protocol: Protocol, path: string, body: Buffer | JsonObject): CallRequest {
  if (!Buffer.isBuffer(body)) {
    const text = restoreIntegers(JSON.stringify(body));
    return { protocol, path, bytes: Buffer.from(text), text, json: body };
  }
  const text = body.toString('utf8');
  return { protocol, path, bytes: body, text, json: asObject(tryParseJson(protectIntegers(text))) };
}

/** What goes to the upstream for one request, and why it differs. */
export interface Plan extends CallRequest {
  bridged: boolean;
  /** Present when the reply's tokens are to be completed from the engine's other routes. */
  capture?: { engine: Engine; exact: boolean };
  /** The upstream's settings asked for the tokens and the caller did not, so its reply is trimmed. */
  hidesCapture: boolean;
  added: Addition[];
  notes: string[];
  /** Other ways to ask, should this one be refused. */
  fallbacks: Fallback[];
}

export interface PlanOptions extends Caller {
  upstream: Upstream;
  request: CallRequest;
  /** Overrides the upstream's own `capture`. */
  capture?: Capture;
  /** Leaves out the upstream's sampling defaults, template kwargs and capture. */
  skipDefaults?: boolean;
  sessionKwargs?: JsonObject;
  /** Detected if it matters and is not given. */
  engine?: Engine;
  /** Overrides what the upstream's settings say. */
  bridged?: boolean;
  /** The changes of fallbacks to apply, besides those that the model is known to need. */
  trying?: string[];
}

export const modelOf = ({ json }: CallRequest) => asString(json?.model) ?? '';

export const servingOf = (upstream: Upstream, { bridge }: Protocol) =>
  bridge ? (upstream[bridge.setting] ?? 'auto') : 'native';

export function usesBridge(upstream: Upstream, protocol: Protocol): boolean {
  const serving = servingOf(upstream, protocol);
  if (serving !== 'auto') return serving === 'bridge';
  return Boolean(
    upstream.learned.lacksRoute?.[protocol.id] || (protocol.bridge?.blocksCapture && upstream.capture === 'tokens'),
  );
}

/** What sends a request that would be bridged only for its tokens to the upstream's own route after all. */
function captureBlocker({ upstream, request: { protocol, json, whole } }: PlanOptions): string | undefined {
  const onlyForTokens = usesBridge(upstream, protocol) && !usesBridge({ ...upstream, capture: undefined }, protocol);
  return onlyForTokens && json ? protocol.bridge?.blocksCapture?.(whole ?? json) : undefined;
}

export const unchanged = (request: CallRequest): Plan => ({
  ...request,
  bridged: false,
  hidesCapture: false,
  added: [],
  notes: [],
  fallbacks: [],
});

/** Bridges, then applies defaults, then asks for tokens. Throws a `ShapeError` for a request that deserves a 400. */
export async function planCall(options: PlanOptions): Promise<Plan> {
  const { upstream, request, capture, sessionKwargs } = options;
  const blocker = captureBlocker(options);
  const bridge =
    (options.bridged ?? (!blocker && usesBridge(upstream, request.protocol))) ? request.protocol.bridge : undefined;
  const bridged = bridge !== undefined;
  if (!request.json) {
    if (bridged)
      throw new ShapeError('', 'The request body is not a JSON object, or is nested more than 256 levels deep');
    return unchanged(request);
  }
  const settings: Partial<Upstream> = options.skipDefaults ? {} : upstream;
  const protocol = bridged ? chat : request.protocol;
  const captures =
    protocol.takesTokenFields === true && (capture ? capture.mode !== 'off' : settings.capture === 'tokens');
  const needsEngine = bridged || captures || settings.sampling?.repetition_penalty !== undefined;
  const engine = options.engine ?? (needsEngine ? await engineBehind(upstream, options) : undefined);
  const notes = blocker && !bridged ? [`No tokens were captured, since Chat cannot carry ${blocker}.`] : [];
  const fallbacks: Fallback[] = [];
  const needed = new Set([...(upstream.learned.fallbacks?.get(modelOf(request)) ?? []), ...(options.trying ?? [])]);
  const asAccepted = (written: JsonObject, offer: (body: JsonObject) => Fallback[]) => {
    const { body, applied, untried } = applyFallbacks(written, offer, needed);
    if (applied.length) notes.push(describeFallbacks(applied));
    fallbacks.push(...untried);
    return body;
  };

  let translated = request.json;
  if (bridge && engine) {
    const written = bridge.request(request.whole ?? request.json, engine.reasoningField);
    notes.push(...written.notes);
    translated = asAccepted(engine.respellBridged?.(written.body) ?? written.body, bridgeFallbacks(request.json));
  }

  const { body: defaulted, added } = applyDefaults(translated, protocol.id, {
    sampling: settings.sampling,
    configuredKwargs: settings.chatTemplateKwargs,
    sessionKwargs,
    spellings: engine?.spellings,
  });
  let body = defaulted;
  if (captures && engine) {
    const asking = capture ? withCapture(defaulted, engine, capture) : askForTokens(defaulted, engine);
    body = asAccepted(asking, captureFallbacks(defaulted));
    for (const field of Object.keys({ ...defaulted, ...body })) {
      if (body[field] !== defaulted[field] && canonicalJson(body[field]) !== canonicalJson(defaulted[field]))
        added.push({ field, value: body[field], layer: 'capture' });
    }
  }
  const path = bridged ? pathOf(chat, engine) : request.path;
  return {
    ...(defaulted !== request.json || added.length ? readRequest(protocol, path, body) : request),
    whole: bridged ? undefined : request.whole,
    bridged,
    capture: captures && engine ? { engine, exact: capture?.mode !== 'tokens' } : undefined,
    hidesCapture: captures && !capture,
    added,
    notes,
    fallbacks,
  };
}

function askForTokens(request: JsonObject, engine: Engine): JsonObject {
  const trainingMetadata = engine.mayServeTrainingMetadata === true && Number(request.n ?? 1) === 1;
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
