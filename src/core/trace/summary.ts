import { setKey } from '../support/json';
import { at, sum } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { decodeMessage } from './decoded';
import { countForks, findForks } from './forks';
import { countBranches } from './graph';
import { messageText } from './message';
import { countSampled, logRatioAt, mismatchKl, NO_LOGPROB, type ValueColumn } from './node';
import { callOf, countTurns, isTruncated, type Trace, totalReward } from './trace';

/** One row of a run's table. Null means the trace does not say. */
export interface TraceSummary {
  id: string;
  task: string | null;
  env: string | null;
  group: string | null;
  run: string | null;
  split: string | null;
  agent: string | null;
  step: number | null;
  reward: number | null;
  advantage: number | null;
  turns: number;
  /** Null while the ids that decide it are unread. */
  forks: number | null;
  /** These two, and the means, are also null until the token arrays have been read. */
  tokens: number | null;
  sampled: number | null;
  meanLogprob: number | null;
  /** Mean mismatch KL between trainer and sampler. */
  mismatch: number | null;
  /** How many tokens that is the mean of: those with both logprobs. Rows keep it only to weigh their mismatch. */
  compared?: number;
  /** Its metrics, and the parts of its reward. */
  metrics: Record<string, number>;
  ok: boolean;
  truncated: boolean;
  /** The last error, or else why the rollout stopped. */
  outcome: string | null;
  problems: number;
}

export function summarise(trace: Trace): TraceSummary {
  const { episode } = trace;
  const error = trace.ok ? undefined : (trace.errors.at(-1) ?? episode.errors.at(-1));
  const lastFinish = trace.calls.findLast((call) => !call.error)?.finishReason;
  return {
    id: trace.id,
    task: episode.task ?? null,
    env: episode.env ?? null,
    group: episode.group ?? null,
    run: episode.run ?? null,
    split: episode.split ?? null,
    agent: trace.agent ?? null,
    step: episode.step ?? null,
    reward: totalReward(trace),
    advantage: advantageOf(trace),
    turns: countTurns(trace),
    forks: countForks(trace),
    tokens: sum(trace.nodes, (node) => node.tokenIds.length),
    sampled: sum(trace.nodes, countSampled),
    meanLogprob: meanOf(trace, 'logprobs'),
    ...mismatchOf(trace),
    metrics: metricsOf(trace),
    ok: trace.ok,
    truncated: isTruncated(trace),
    outcome: error?.type ?? (lastFinish === 'length' ? lastFinish : trace.stopCondition) ?? null,
    problems: trace.problems.filter(({ isLink }) => !isLink).length,
  };
}

/** For a trace whose token arrays were left unread. A call forks where its prompt ids do, unless the record gives its tree. */
export function summariseOutline(trace: Trace): TraceSummary {
  const summary = summarise(trace);
  const mayFork =
    summary.turns > 1 && trace.nodes.some((node) => node.sampled && node.provenance?.promptIds === 'unknown');
  const forks = mayFork ? null : summary.forks;
  return { ...summary, forks, tokens: null, sampled: null, meanLogprob: null, mismatch: null, advantage: null };
}

/** The mean over its tokens, or else the one given for the whole rollout. */
export const advantageOf = (trace: Trace) => meanOf(trace, 'advantages') ?? trace.advantage ?? null;

export function metricsOf({ rewards, metrics }: Trace): Record<string, number> {
  const all: Record<string, number> = {};
  const add = (name: string, value: number | null | undefined) => {
    if (typeof value === 'number' && name !== 'reward') setKey(all, name, value);
  };
  for (const name in rewards) add(name, rewards[name]?.score);
  for (const name in metrics) add(name, metrics[name]);
  return all;
}

function addValues(values: Float64Array, tally: { total: number; counted: number }): void {
  for (let offset = 0; offset < values.length; offset++) {
    const value = values[offset] as number;
    if (!(value > NO_LOGPROB)) continue;
    tally.total += value;
    tally.counted++;
  }
}

function meanOf(trace: Trace, column: ValueColumn): number | null {
  const tally = { total: 0, counted: 0 };
  for (const { values } of trace.nodes) if (values[column]) addValues(values[column], tally);
  return tally.counted ? tally.total / tally.counted : null;
}

function mismatchOf(trace: Trace): Pick<TraceSummary, 'mismatch' | 'compared'> {
  let total = 0;
  let counted = 0;
  for (const node of trace.nodes) {
    for (let offset = 0; offset < (node.values.trainerLogprobs?.length ?? 0); offset++) {
      const ratio = logRatioAt(node, 'trainerLogprobs', offset);
      if (ratio === undefined) continue;
      total += mismatchKl(ratio);
      counted++;
    }
  }
  return counted ? { mismatch: total / counted, compared: counted } : { mismatch: null };
}

/** The line that `tokenloupe show --json` prints. Its keys are a public contract: add, never rename. */
export function describeTrace(trace: Trace, vocabulary?: Vocabulary) {
  const { task = null, group = null, step = null } = trace.episode;
  return {
    id: trace.id,
    reward: totalReward(trace),
    ...(trace.isLabelled && { task, group, step, metrics: trace.metrics }),
    ok: trace.ok,
    truncated: isTruncated(trace),
    turns: countTurns(trace),
    nodes: trace.nodes.length,
    branches: countBranches(trace),
    forks: findForks(trace, vocabulary).map(({ cause, node, offset }) => ({ cause, node, offset })),
    reply: describeReply(trace, vocabulary),
  };
}

function describeReply(trace: Trace, vocabulary: Vocabulary | undefined) {
  const node = trace.nodes.findLastIndex(({ sampled }) => sampled);
  if (node < 0) return null;
  const { message } = at(trace.nodes, node);
  const decoded = decodeMessage(at(trace.nodes, node), vocabulary);
  return {
    text: decoded?.text ?? messageText(message),
    ...(decoded && { decoded: decoded.text !== undefined }),
    reasoning: message.reasoning ?? null,
    toolCalls: (message.toolCalls ?? []).map(({ id, name, arguments: text }) => ({ id, name, arguments: text })),
    finishReason: callOf(trace, node)?.finishReason ?? null,
  };
}
