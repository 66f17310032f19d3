import { ExchangeReader } from '../../protocols/exchange';
import type { Protocol } from '../../protocols/protocol';
import { turnsOf } from '../../protocols/turns';
import { toUtf8 } from '../../support/bytes';
import type { JsonObject } from '../../support/json';
import { messageText } from '../../trace/message';
import type { Alternative } from '../../trace/node';
import type { CompletionTokens } from '../../trace/turn';
import type { CallRoute } from '../engine';

/** Posts to a route of one upstream, and rejects with the server's own reason. */
export type PostRoute = (path: string, body: JsonObject) => Promise<unknown>;

export interface TokenCall {
  post: PostRoute;
  model: string | undefined;
  ids: number[];
  alternatives: number;
}

export interface Continuation {
  tokens: CompletionTokens;
  text: string;
  finishReason?: string;
}

/** One token's logprob given all before it. NaN where the server gave none. */
export interface Score {
  logprob: number;
  alternatives?: Alternative[];
  bytes?: Uint8Array;
}

/** The routes of a server that take token ids, and so apply no template or parser. */
export interface TokenRoutes {
  tokenize(call: CallRoute, model: string | undefined, text: string): Promise<unknown>;
  protocol: Protocol;
  /** `sampling` is in the server's own spelling, with the length as `max_tokens`. */
  generateRequest(call: Omit<TokenCall, 'post'>, sampling: JsonObject): JsonObject;
  /** @deprecated Send `generateRequest` as any other call. */
  generate(call: TokenCall, sampling: JsonObject): Promise<Continuation>;
  /** Where it refuses unknown fields: those that it takes, besides the ones that every server has. */
  samplingFields?: string[];
  /** Asks for the logprobs that a reply left out. */
  fillIn?(call: TokenCall, completion: CompletionTokens): Promise<CompletionTokens>;
  /** Raw logprobs of the ids from position `from` on. */
  score?(call: TokenCall, from: number): Promise<Score[]>;
  /** Scoring costs one request for each token. */
  scoresOneByOne?: boolean;
}

export async function generateFrom(routes: TokenRoutes, call: TokenCall, sampling: JsonObject): Promise<Continuation> {
  const request = routes.generateRequest(call, sampling);
  const reader = new ExchangeReader({ protocol: routes.protocol.id, request });
  reader.push(toUtf8(JSON.stringify(await call.post(routes.protocol.path, request))));
  reader.end('closed');
  const [turn] = turnsOf(reader);
  if (!turn?.completion) throw new Error(reader.exchange.error?.message ?? 'The server sent no token ids.');
  const tokens = (await routes.fillIn?.(call, turn.completion)) ?? turn.completion;
  return { tokens, text: messageText(turn.reply), finishReason: turn.call.finishReason };
}
