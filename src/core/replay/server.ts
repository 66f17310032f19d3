import { spellValues } from '../defaults/pin';
import type { RenderedPrompt } from '../engines/capture';
import type { CallRoute, Engine } from '../engines/engine';
import type { PostToModel } from '../engines/token-routes/routes';
import type { Protocol } from '../protocols/protocol';
import { FIELDS, NEUTRAL, OTHER_NAMES, type Values } from '../sampling/fields';
import { valuesIn } from '../sampling/rules';
import type { JsonObject } from '../support/json';
import { count } from '../support/words';
import { messageText } from '../trace/message';
import type { Turn } from '../trace/turn';

/** The server that calls are replayed to. */
export interface ReplayServer {
  name: string;
  engine: Engine;
  model: string | undefined;
  contextLength?: number;
  call: CallRoute;
  post: PostToModel;
  /** Makes a model call and records it. Rejects with the server's own reason if it gives no reply. */
  callModel(protocol: Protocol, request: JsonObject, rendered?: RenderedPrompt): Promise<Turn>;
  /** What its Chat route uses for an empty request, as far as that is known. */
  defaults: Values;
}

export const ALTERNATIVES = 10;
const LENGTH_IF_UNKNOWN = 4096;

/** Continues from `ids` through the server's token-in route. */
export async function continueFrom(server: ReplayServer, ids: number[], sampling: JsonObject) {
  const routes = server.engine.tokenRoutes;
  if (!routes) throw new Error(`${server.engine.label} has no route that takes token ids.`);
  const call = { post: server.post, model: server.model, ids, alternatives: ALTERNATIVES };
  const turn = await server.callModel(routes.protocol, routes.generateRequest(call, sampling));
  if (!turn.completion) throw new Error('The server sent no token ids.');
  const tokens = (await routes.fillIn?.(call, turn.completion)) ?? turn.completion;
  return { tokens, text: messageText(turn.reply), finishReason: turn.call.finishReason };
}

/** Throws where the prompt leaves no room; else gives the room, if the context's size is known. */
export function roomAfter({ name, contextLength }: ReplayServer, promptLength: number): number | undefined {
  if (contextLength === undefined || promptLength < contextLength) return contextLength && contextLength - promptLength;
  throw new Error(
    `The prompt has ${count(promptLength, 'token')}, and the context of "${name}" holds ${count(contextLength, 'token')}. ` +
      'Replay an earlier call, or start the server with a longer context.',
  );
}

/** The ids hold what these fields do, or they say only how the reply is parsed and delivered. */
const NOT_SAMPLER = new RegExp(
  '^(messages|tools|documents|chat_template\\w*|add_generation_prompt|add_special_tokens|continue_final_message|echo|' +
    'reasoning_(effort|format)|(include|separate|stream)_reasoning|parallel_tool_calls|metadata|user|store)$',
);
/** These act on sampling, but through the template or its parser. */
const CHAT_ONLY = /^(response_format|tool_choice|(reasoning|thinking)\w*)$/;
const MADE_EXPLICIT = FIELDS.flatMap((field) => [field, ...(OTHER_NAMES[field] ?? [])]);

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
  const others = Object.keys(request).filter((name) => !MADE_EXPLICIT.includes(name) && !NOT_SAMPLER.test(name));
  const chatOnly = others.filter((name) => CHAT_ONLY.test(name));
  const taken = server.engine.tokenRoutes?.samplingFields;
  const carried = others.filter((name) => !chatOnly.includes(name) && (taken?.includes(name) ?? true));
  const leftOut = [
    ...FIELDS.filter(
      (field) => valuesIn(request)[field] !== undefined && server.engine.sampling.drops?.includes(field),
    ),
    ...others.filter((name) => !chatOnly.includes(name) && !carried.includes(name)),
  ];
  return {
    sampling: {
      ...spellValues({ ...NEUTRAL, ...known, max_tokens }, server.engine, 'generate'),
      ...Object.fromEntries(carried.map((name) => [name, request[name]])),
    },
    notes: [
      ...(guessed.length
        ? [`Sent as neutral, since neither the call nor the server gives them: ${guessed.join(', ')}.`]
        : []),
      ...chatOnly
        .filter((name) => !/^(auto|none)$/.test(String(request[name])))
        .map((name) => `${name} constrains only the Chat route, so it had no effect here.`),
      ...(leftOut.length
        ? [`Left out, as ${server.engine.label} does not take them with ids: ${leftOut.join(', ')}.`]
        : []),
    ],
  };
}
