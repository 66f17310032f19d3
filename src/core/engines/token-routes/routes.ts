import type { JsonObject } from '../../support/json';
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
  /** `sampling` is in the server's own spelling, with the length as `max_tokens`. */
  generate(call: TokenCall, sampling: JsonObject): Promise<Continuation>;
  /** Raw logprobs of the ids from position `from` on. */
  score?(call: TokenCall, from: number): Promise<Score[]>;
  /** Scoring costs one request for each token. */
  scoresOneByOne?: boolean;
}
