import type { NEUTRAL, SamplingField, Values } from '../sampling/fields';
import type { Launch, SamplingFile } from '../sampling/launch';
import type { SamplingRules } from '../sampling/rules';
import type { Stage } from '../sampling/sampler';
import type { JsonObject } from '../support/json';
import type { ProtocolId } from '../trace/exchange';
import type { CompletionTokens, PromptTokens } from '../trace/turn';
import type { PostToModel, TokenRoutes } from './token-routes/routes';
import type { EngineId } from './upstream';

/** Calls a route of one upstream that runs no model: a POST if there is a body, else a GET. Gives undefined on any failure. */
export type CallRoute = (path: string, body?: JsonObject) => Promise<unknown>;

interface DetectionInput {
  /** `owned_by` of the first model listed; absent if the server lists none. */
  ownedBy?: string;
  models: { id?: string; ownedBy?: string }[];
  call: CallRoute;
}

/** What a live server says of its own defaults. */
export interface Report {
  route: string;
  values: Values;
  /** The values are those of the request it was shown, not defaults. */
  forRequest?: boolean;
  /** Why it sets these fields itself, whatever any layer says. */
  imposed?: Partial<Record<SamplingField, string>>;
  /** Fields whose sampler it does not run for this request, and the setting that decides so. */
  skipped?: { fields: (keyof typeof NEUTRAL)[]; by: 'request' | 'server_flag'; reason: string };
  promptTokens?: number;
  launch?: Launch;
  modelFile?: SamplingFile;
  /** The weights it serves. */
  model?: string;
  order?: Stage[];
  /** Another kind's rules apply, as behind a gateway that only relays. */
  follows?: EngineId;
  note?: string;
}

export type Gateway = 'smg';

/** What one kind of server needs, and what it can tell. */
export interface Engine<Id extends string = EngineId> {
  id: Id;
  label: string;
  /** It is reached through this gateway, which hides some routes and refuses some values. */
  gateway?: Gateway;
  recognises(input: DetectionInput): boolean | Promise<boolean>;
  /** Where it serves a protocol, if not at the usual path. */
  paths?: Record<ProtocolId, string>;
  /** The field it reads an earlier turn's reasoning from. */
  reasoningField: 'reasoning' | 'reasoning_content';
  /** Fields that get ids and logprobs for this Chat request. No one set suits every server. */
  tokenFields(request: JsonObject, alternatives: number): JsonObject;
  /** prime-rl's server passes for this kind, so token capture tries its flags here. */
  mayServeTrainingMetadata?: boolean;
  /** Rewrites what a bridge wrote in a way that it would ignore. */
  respellBridged?(request: JsonObject): JsonObject;
  /** Its own names for sampling fields. */
  spellings?: Record<string, string>;
  sampling: SamplingRules;
  /** Asks the routes that tell of its sampling defaults. */
  reportSampling?(
    call: CallRoute,
    model: string | undefined,
    protocol: ProtocolId,
    request: JsonObject,
    post: PostToModel,
  ): Promise<Report | undefined>;
  tokenRoutes?: TokenRoutes;
  /** What exact mode does here, and what it still cannot get. */
  exactMode: string;
  /** Fields that exact mode needs besides switching the stream off. */
  exactFields?(seed: number): JsonObject;
  /** The prompt as the server's own template and tokenizer render it. */
  renderPrompt?(call: CallRoute, request: JsonObject): Promise<Pick<PromptTokens, 'ids' | 'pieces'> | undefined>;
  /** Recovers tokens that even a non-streamed reply left out, or gives undefined if it cannot prove them. */
  recoverTokens?(
    post: PostToModel,
    request: JsonObject,
    prompt: Int32Array,
    partial: CompletionTokens,
  ): Promise<CompletionTokens | undefined>;
}

export function logprobFields(alternatives: number): JsonObject {
  return { logprobs: true, top_logprobs: alternatives || undefined };
}
