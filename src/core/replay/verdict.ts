import { meanOf } from '../compare/samples';
import { commonPrefixLength } from '../support/bytes';
import { asNumber } from '../support/json';
import { at, sum } from '../support/lists';
import { integer } from '../support/words';
import { type Alignment, alignReplies, describeDifference } from '../trace/align';
import { logRatioAt, mismatchKl, NO_LOGPROB, valueAt } from '../trace/node';
import { completionOf, replyOf, textReply } from '../trace/reply';
import { callOf, type Trace } from '../trace/trace';
import { coverageOf } from './coverage';
import type { CallVerdict } from './job';
import { promptIdsOf } from './recorded-call';
import type { ReplayResult } from './result';

/** The recorded reply is on the left. */
export const alignResult = (trace: Trace, { node, text = '', tokens }: ReplayResult) =>
  alignReplies(replyOf(at(trace.nodes, node)), textReply(text, tokens));

/** Whether a result's tokens are the recorded reply's: after the same prompt, and agreeing token for token. */
export function isRecordedReply(trace: Trace, result: ReplayResult): boolean {
  if (result.sent === 'messages' && result.prompt && promptIdsOf(trace, result.node)) return false;
  const { same, shared } = alignResult(trace, result);
  return same === true && shared.length === result.tokens?.ids.length;
}

export function describeFetched(trace: Trace, result: ReplayResult): string {
  if (isRecordedReply(trace, result))
    return 'The fetched tokens agree with the recorded reply and fill in what it lacked, so all of it can be scored and branched.';
  const added = 'They are on a branch of their own, and the recorded reply is as it was.';
  if (alignResult(trace, result).same !== false)
    return `It cannot be told whether the fetched tokens are the recorded reply's. ${added}`;
  const { seed, temperature } = callOf(trace, result.node)?.sampling ?? {};
  const cause = temperature === 0 || (asNumber(seed) ?? -1) >= 0 ? '' : ', as is likely when a call has no seed';
  return `The fetched tokens are not the recorded reply's: the server drew another reply${cause}. ${added}`;
}

function caveatOf({ same, difference, shared }: Alignment): string | undefined {
  if (difference) return difference.caveat && `The first difference is at ${describeDifference(difference)}.`;
  if (!shared.length) return 'Compared by text, for want of ids.';
  if (same === undefined)
    return 'The tokens that were sent agree, but the lengths do not, so it cannot be told whether the replies are the same.';
  return same ? undefined : 'The texts differ in tokens that were left out, so which token comes first cannot be told.';
}

function logprobFigures(deltas: number[]) {
  return {
    meanAbsLogprobDelta: meanOf(deltas.map(Math.abs)) ?? null,
    meanRatio: meanOf(deltas.map(Math.exp)) ?? null,
    mismatchKl: meanOf(deltas.map(mismatchKl)) ?? null,
  };
}

/** How a result compares with the recording. What could not be compared is null, never "same". */
export function verdictOf(trace: Trace, result: ReplayResult): Omit<CallVerdict, 'trace' | 'result'> {
  const { mode, node: nodeId, tokens, offset = 0, prompt, error = null, sent = null, notes } = result;
  const node = at(trace.nodes, nodeId);
  const recordedPrompt = prompt && promptIdsOf(trace, nodeId);
  const promptDifference = prompt && recordedPrompt ? commonPrefixLength(recordedPrompt, prompt.ids) : null;
  const base = {
    node: nodeId,
    same: null,
    firstDifference: null,
    recordedOffset: null,
    ...logprobFigures([]),
    error,
    sent,
    promptDifference,
    scoredTokens: null,
    replyTokens: null,
    notes,
  };
  const differences = (pairs: [recorded: number | undefined, fresh: number | undefined][]) =>
    pairs.flatMap(([before = Number.NaN, now = Number.NaN]) =>
      before > NO_LOGPROB && now > NO_LOGPROB ? now - before : [],
    );
  if (error || mode === 'branch') return base;
  if (mode === 'score') {
    const scores = Array.from(tokens?.logprobs ?? []);
    const deltas = differences(scores.map((now, step) => [valueAt(node, 'logprobs', offset + step), now]));
    const { isEnough, ...coverage } = coverageOf(node, offset, offset + scores.length, deltas.length);
    return { ...base, ...coverage, ...logprobFigures(isEnough ? deltas : []), notes: [...coverage.notes, ...notes] };
  }

  const recorded = completionOf(node);
  const alignment = alignResult(trace, result);
  const { same = null, difference, shared } = alignment;
  const caveat = caveatOf(alignment);
  const deltas = differences(
    shared.map(({ left = -1, right = -1 }) => [recorded.logprobs?.[left], tokens?.logprobs?.[right]]),
  );
  return {
    ...base,
    same,
    ...(difference &&
      difference.caveat !== 'in-gap' && { firstDifference: difference.offset, recordedOffset: difference.left }),
    // Some of the reply's logprobs may now be the fetched ones, which would be compared with themselves.
    ...logprobFigures(result.exact ? [] : deltas),
    notes: [result.exact && describeFetched(trace, result), ...notes, caveat].filter(
      (note) => typeof note === 'string',
    ),
  };
}

/** Closer than this, two servers agree as well as their arithmetic lets them. */
const AGREEMENT = 0.02;

/** Scores are raw, and many trainers record logprobs after temperature. Says so unless the figures rule it out. */
export function temperatureWarning(trace: Trace, nodeId: number): string | undefined {
  const node = at(trace.nodes, nodeId);
  const temperature = asNumber(callOf(trace, nodeId)?.sampling?.temperature);
  if (temperature === 1 || temperature === 0) return undefined;
  const offsets = [...node.tokenIds.keys()].filter(
    (offset) => logRatioAt(node, 'scoredLogprobs', offset) !== undefined,
  );
  const meanError = (logprobAt: (offset: number) => number) =>
    meanOf(offsets.map((offset) => Math.abs(logprobAt(offset) - (valueAt(node, 'logprobs', offset) ?? 0)))) ?? 0;
  const scored = (offset: number) => valueAt(node, 'scoredLogprobs', offset) ?? 0;
  const rawError = meanError(scored);
  if (rawError < AGREEMENT) return undefined;
  if (temperature === undefined)
    return "The scores are raw, and the call's temperature was not recorded. If its logprobs were taken after temperature, that explains a difference.";
  const scaledError = meanError((offset) => {
    const others = (node.alternatives?.[offset] ?? []).filter(({ tokenId }) => tokenId !== node.tokenIds[offset]);
    return -Math.log1p(sum(others, ({ logprob }) => Math.exp((logprob - scored(offset)) / temperature)));
  });
  return scaledError < rawError / 3
    ? `The recorded logprobs look scaled by temperature ${temperature}, and the scores are raw: scaling them removes most of the difference.`
    : `The scores are raw, and this call sampled at temperature ${temperature}. If its logprobs were taken after temperature, that explains part of the difference.`;
}

export function describeSameness({
  same,
  firstDifference,
}: Pick<CallVerdict, 'same' | 'firstDifference'>): string | undefined {
  if (same === null) return undefined;
  return same ? 'same' : firstDifference === null ? 'differs' : `differs at token ${integer(firstDifference)}`;
}

export const describeVerdict = (verdict: Pick<CallVerdict, 'same' | 'firstDifference'>) =>
  verdict.firstDifference === null ? describeSameness(verdict) : `${describeSameness(verdict)} of the reply`;
