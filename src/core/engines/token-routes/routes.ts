import type { Protocol } from '../../protocols/protocol';
import type { JsonObject } from '../../support/json';
import type { Alternative } from '../../trace/node';
import type { CompletionTokens } from '../../trace/turn';
import type { CallRoute } from '../engine';

/** Makes a recorded model call and gives the answer's JSON. Rejects with the server's own reason. */
export type PostToModel = (protocol: Protocol, body: JsonObject) => Promise<unknown>;

export interface TokenCall {
  post: PostToModel;
  model: string | undefined;
  ids: number[];
  alternatives: number;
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
  /** Where it refuses unknown fields: those that it takes, besides the ones that every server has. */
  samplingFields?: string[];
  /** Asks for the logprobs that a reply left out. */
  fillIn?(call: TokenCall, completion: CompletionTokens): Promise<CompletionTokens>;
  /** Raw logprobs of the ids from position `from` on. */
  score?(call: TokenCall, from: number): Promise<Score[]>;
  /** Scoring costs one request for each token. */
  scoresOneByOne?: boolean;
}
