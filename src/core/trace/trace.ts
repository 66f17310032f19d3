import type { JsonObject } from '../support/json';
import { sum } from '../support/lists';
import type { Exchange } from './exchange';
import type { Tool } from './message';
import type { TraceNode } from './node';

export interface TraceError {
  type: string;
  message: string;
  statusCode?: number;
  traceback?: string;
}

export interface Usage {
  /** The whole prompt, cached tokens included. */
  promptTokens?: number;
  completionTokens?: number;
  cachedTokens?: number;
  reasoningTokens?: number;
  cost?: number;
  /** Set when the server sent no usage and the ids were counted instead. */
  countedFromIds?: boolean;
}

export interface ModelCall {
  /** The assistant node this call produced; absent if it produced none. */
  node?: number;
  model?: string;
  endpoint?: string;
  sampling?: JsonObject;
  /** In Chat's words: `stop`, `length` or `tool_calls`. */
  finishReason?: string;
  /** As the server wrote it, where the protocol has words of its own, such as `end_turn`. */
  ownFinishReason?: string;
  usage?: Usage;
  /** Epoch seconds. */
  start?: number;
  end?: number;
  error?: TraceError;
  /** How such a call could get all of its ids, where this one did not. Read it through `adviseOnIds`. */
  idsAdvice?: string;
  /** The call as it went over the wire, where that was seen. The choices of one call share it. */
  exchange?: Exchange;
}

/** The finish reason to show: the word that the server used. */
export const shownFinishReason = (call: Pick<ModelCall, 'finishReason' | 'ownFinishReason'> | undefined) =>
  call?.ownFinishReason ?? call?.finishReason;

/** Something inconsistent in a trace that was opened all the same. */
export interface Problem {
  /** The place inside the record, such as `nodes[4].logprobs`. */
  path: string;
  message: string;
  node?: number;
  /** The record is sound, but names a part of the rollout that is kept somewhere else. */
  isLink?: boolean;
}

/** Whether a rollout was sampled to train on, or to evaluate. */
export type Split = 'train' | 'eval';

/** Where a rollout sits in its run. Traces of one episode share this. */
export interface Episode {
  id?: string;
  env?: string;
  /** Rollouts with the same group are compared with each other. */
  group?: string;
  task?: string;
  step?: number;
  /** Absent where the run does not say whether it trains. */
  split?: Split;
  /** Which of the runs in the opened folder it is from. */
  run?: string;
  errors: TraceError[];
}

export interface Trace {
  id: string;
  episode: Episode;
  agent?: string;
  /** False for judges and simulated users. */
  trainable: boolean;
  /** The trainer masked all of it out. Its reward still counts in its group. */
  isRemoved?: boolean;
  /** Names under which the tokenizer may be found: from the renderer, then from the model. */
  rendererModel?: string;
  model?: string;
  tools: Tool[];
  nodes: readonly TraceNode[];
  calls: readonly ModelCall[];
  /** Null means not scored, which is not zero. */
  rewards: Record<string, { score: number; weight: number } | null>;
  /** For the whole rollout, where its tokens carry none. */
  advantage?: number;
  metrics: Record<string, number | null>;
  /** Whatever its writer wanted shown beside it. */
  info?: JsonObject;
  /** Its reward, metrics, task, group or step was given beside its calls. */
  isLabelled?: boolean;
  /** Its writer decodes the ids with their special tokens, by design. */
  keepsSpecialTokens?: boolean;
  ok: boolean;
  stopCondition?: string;
  errors: TraceError[];
  phases: { name: string; start: number; end?: number }[];
  /** Token ids that are placeholders for an image or video. */
  mediaTokens?: Record<number, 'image' | 'video'>;
  problems: Problem[];
}

/** One token, as used by links, search hits and the command line. `offset` counts from the node's first token. */
export interface TokenAddress {
  node: number;
  offset: number;
}

export function emptyTrace(id: string): Trace {
  return {
    id,
    episode: { errors: [] },
    trainable: true,
    tools: [],
    nodes: [],
    calls: [],
    rewards: {},
    metrics: {},
    ok: true,
    errors: [],
    phases: [],
    problems: [],
  };
}

export function totalReward(trace: Trace): number | null {
  const scored = Object.values(trace.rewards).filter((reward) => reward !== null);
  return scored.length ? sum(scored, ({ score, weight }) => score * weight) : null;
}

const LIMIT_STOPS = new Set([
  'max_turns',
  'max_input_tokens',
  'max_output_tokens',
  'max_total_tokens',
  'context_length',
  'compaction_failed',
]);

export function isTruncated(trace: Trace): boolean {
  const lastAnswered = trace.calls.findLast((call) => !call.error);
  return LIMIT_STOPS.has(trace.stopCondition ?? '') || lastAnswered?.finishReason === 'length';
}

export const countTurns = (trace: Trace) => sum(trace.nodes, (node) => Number(node.sampled));
export const hasTokens = (trace: Trace) => trace.nodes.some((node) => node.tokenIds.length > 0);
export const callOf = (trace: Trace, node: number) => trace.calls.find((call) => call.node === node);

/** Streams and recordings have prompt ids that are not split by message. Reading them with a tokenizer splits them. */
export const lacksSpans = ({ nodes }: Trace) =>
  nodes.some(({ provenance }) => provenance?.promptIds === 'recorded' && provenance.spans === 'unknown');
