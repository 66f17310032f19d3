import { meanOf, wholeText } from '../compare/samples';
import { commonPrefixLength } from '../support/bytes';
import { asNumber } from '../support/json';
import { at, sum } from '../support/lists';
import { integer } from '../support/words';
import { type Message, messageText } from '../trace/message';
import { logRatioAt, mismatchKl, NO_LOGPROB, UNKNOWN_ID, valueAt } from '../trace/node';
import { callOf, type Trace } from '../trace/trace';
import type { CompletionTokens } from '../trace/turn';
import type { CallVerdict } from './job';
import { completionOf, promptIdsOf } from './recorded-call';
import type { ReplayResult } from './result';

const hasIds = (tokens: CompletionTokens | undefined): tokens is CompletionTokens =>
  Boolean(tokens?.ids.length) && !tokens?.ids.includes(UNKNOWN_ID);

/** Walks both replies while they agree, stepping over the tokens that either server left out. */
function sharedPrefix(recorded: CompletionTokens, fresh: CompletionTokens) {
  const [recordedGaps, freshGaps] = [recorded, fresh].map(
    ({ missing }) => new Set(missing?.gaps.map(({ offset }) => offset)),
  );
  const spare = [recorded.missing?.count ?? Infinity, fresh.missing?.count ?? Infinity] as [number, number];
  const pairs: [number, number][] = [];
  let own = 0;
  let other = 0;
  while (own < recorded.ids.length || other < fresh.ids.length) {
    if (recorded.ids[own] === fresh.ids[other]) pairs.push([own++, other++]);
    else if (recordedGaps?.has(own) && other < fresh.ids.length && spare[0]-- > 0) other++;
    else if (freshGaps?.has(other) && own < recorded.ids.length && spare[1]-- > 0) own++;
    else return { pairs, firstDifference: own };
  }
  return { pairs, firstDifference: null };
}

const withoutJsonSpacing = (text: string) => text.replace(/("(?:\\.|[^"\\])*")|\s+/g, '$1');

/** One server's routes space the same tokens differently: around reasoning and text, and inside a call's arguments. */
export function saysTheSame(message: Message, whole: string): boolean {
  let rest = whole;
  for (const part of [message.reasoning ?? '', messageText(message)].map((text) => text.trim())) {
    rest = rest.trimStart();
    if (!rest.startsWith(part)) return false;
    rest = rest.slice(part.length);
  }
  const calls = wholeText({ role: message.role, content: '', toolCalls: message.toolCalls });
  return withoutJsonSpacing(rest) === withoutJsonSpacing(calls);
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
    ...logprobFigures([]),
    error,
    sent,
    promptDifference,
    notes,
  };
  const differences = (pairs: [recorded: number | undefined, fresh: number | undefined][]) =>
    pairs.flatMap(([before = Number.NaN, now = Number.NaN]) =>
      before > NO_LOGPROB && now > NO_LOGPROB ? now - before : [],
    );
  if (error || mode === 'branch') return base;
  if (mode === 'score')
    return {
      ...base,
      ...logprobFigures(
        differences(Array.from(tokens?.logprobs ?? [], (now, step) => [valueAt(node, 'logprobs', offset + step), now])),
      ),
    };

  const recorded = completionOf(node);
  if (!hasIds(recorded) || !hasIds(tokens))
    return {
      ...base,
      same: result.text !== undefined && saysTheSame(node.message, result.text),
      notes: [...notes, 'Compared by text, for want of ids.'],
    };
  const { pairs, firstDifference } = sharedPrefix(recorded, tokens);
  const deltas = differences(pairs.map(([own, other]) => [recorded.logprobs?.[own], tokens.logprobs?.[other]]));
  return { ...base, same: firstDifference === null, firstDifference, ...logprobFigures(deltas) };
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
