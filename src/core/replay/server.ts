import { spellValues } from '../defaults/pin';
import type { CallRoute, Engine } from '../engines/engine';
import type { PostRoute } from '../engines/token-routes/routes';
import { FIELDS, NEUTRAL, type Values } from '../sampling/fields';
import { valuesIn } from '../sampling/rules';
import type { JsonObject } from '../support/json';
import { count } from '../support/words';

/** The server that calls are replayed to. */
export interface ReplayServer {
  name: string;
  engine: Engine;
  model: string | undefined;
  contextLength?: number;
  call: CallRoute;
  post: PostRoute;
  /** What its Chat route uses for an empty request, as far as that is known. */
  defaults: Values;
}

export const ALTERNATIVES = 10;
const LENGTH_IF_UNKNOWN = 4096;

/** Throws where the prompt leaves no room; else gives the room, if the context's size is known. */
export function roomAfter({ name, contextLength }: ReplayServer, promptLength: number): number | undefined {
  if (contextLength === undefined || promptLength < contextLength) return contextLength && contextLength - promptLength;
  throw new Error(
    `The prompt has ${count(promptLength, 'token')}, and the context of "${name}" holds ${count(contextLength, 'token')}. ` +
      'Replay an earlier call, or start the server with a longer context.',
  );
}

/** Fields that mean the same with or without a chat template. */
const CARRIED_OVER = ['seed', 'stop', 'stop_token_ids', 'logit_bias', 'ignore_eos', 'min_tokens'];

/** Every sampling field made explicit, because token-in routes have other defaults than Chat. */
export function explicitSampling(
  server: ReplayServer,
  request: JsonObject,
  promptLength: number,
): { sampling: JsonObject; notes: string[] } {
  const room = roomAfter(server, promptLength);
  const known = { ...server.defaults, ...valuesIn(request) };
  const max_tokens = Math.min(known.max_tokens ?? room ?? LENGTH_IF_UNKNOWN, room ?? Infinity);
  const guessed = FIELDS.filter((field) => field !== 'max_tokens' && known[field] === undefined);
  const constrained = request.response_format
    ? 'response_format'
    : /^(auto|none|undefined)$/.test(String(request.tool_choice))
      ? undefined
      : 'tool_choice';
  return {
    sampling: {
      ...spellValues({ ...NEUTRAL, ...known, max_tokens }, server.engine, 'generate'),
      ...Object.fromEntries(Object.entries(request).filter(([name]) => CARRIED_OVER.includes(name))),
    },
    notes: [
      ...(guessed.length
        ? [`Sent as neutral, since neither the call nor the server gives them: ${guessed.join(', ')}.`]
        : []),
      ...(constrained ? [`${constrained} constrains only the Chat route, so it had no effect here.`] : []),
    ],
  };
}
