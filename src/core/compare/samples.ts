import type { ExchangeReader } from '../protocols/exchange';
import { fromUtf8, toByteString } from '../support/bytes';
import { sum } from '../support/lists';
import { type Alignment, alignReplies } from '../trace/align';
import { wholeText } from '../trace/message';
import { NO_LOGPROB, UNKNOWN_ID } from '../trace/node';
import { textReply } from '../trace/reply';
import { shownFinishReason } from '../trace/trace';
import type { CompletionTokens } from '../trace/turn';
import type { Sample } from './comparison';

const STATES = {
  pending: 'streaming',
  complete: 'done',
  cancelled: 'stopped',
  cut: 'failed',
  failed: 'failed',
} as const;

/** A reply as it stands, finished or not. */
export function sampleOf({ exchange, reducer }: ExchangeReader): Sample {
  const [choice] = reducer.choices();
  return {
    state: STATES[exchange.outcome],
    text: choice ? wholeText(choice.message) : '',
    tokens: choice?.completion,
    length: reducer.usage?.completionTokens ?? choice?.completion?.ids.length,
    finishReason: shownFinishReason(choice),
    seconds: exchange.durationMs === undefined ? undefined : exchange.durationMs / 1000,
    error: exchange.error?.message,
  };
}

/** Ids are what to compare, unless some token has none or one word has two, as it does across vocabularies. */
function idsAreComparable(runs: CompletionTokens[]): boolean {
  const idOfWord = new Map<string, number>();
  return runs.every(({ ids, pieces }) =>
    ids.every((id, offset) => {
      const word = fromUtf8(pieces?.[offset] ?? new Uint8Array());
      if (id === UNKNOWN_ID || !/^ ?[a-z]+$/i.test(word)) return id !== UNKNOWN_ID;
      if (!idOfWord.has(word)) idOfWord.set(word, id);
      return idOfWord.get(word) === id;
    }),
  );
}

/** For each run, one key a token, equal where the tokens are the same. */
export function tokenKeys(runs: CompletionTokens[]): (number | string)[][] {
  const byId = idsAreComparable(runs);
  return runs.map(({ ids, pieces }) =>
    Array.from(ids, (id, offset) => {
      const piece = byId ? undefined : pieces?.[offset];
      return piece ? toByteString(piece) : id;
    }),
  );
}

type Output = Pick<Sample, 'text' | 'tokens'>;

const countMissing = ({ tokens }: Output) => (tokens?.missing ? (tokens.missing.count ?? Infinity) : 0);

function alignerFor(outputs: Output[]) {
  const byPieces = !idsAreComparable(outputs.flatMap(({ tokens }) => tokens ?? []));
  return (left: Output, right: Output) =>
    alignReplies(textReply(left.text, left.tokens), textReply(right.text, right.tokens), byPieces);
}

/** Each output, on the right, against the one that lacks fewest tokens; and the first difference among them. */
export function alignOutputs(outputs: Output[]) {
  const align = alignerFor(outputs);
  const [fullest] = outputs.toSorted((a, b) => countMissing(a) - countMissing(b));
  const alignments = outputs.map((output): Alignment => {
    if (fullest && output !== fullest) return align(fullest, output);
    return {
      same: true,
      shared: Array.from(output.tokens?.ids ?? [], (_id, offset) => ({ left: offset, right: offset })),
    };
  });
  const [difference] = alignments.flatMap((each) => each.difference ?? []).sort((a, b) => a.offset - b.offset);
  return { alignments, difference };
}

/** Each output's tokens, with its gaps filled from the whole output that agrees with it for longest. */
export function withGapsFilled(outputs: Required<Output>[]): CompletionTokens[] {
  const align = alignerFor(outputs);
  const whole = outputs.filter((output) => !countMissing(output));
  return outputs.map((output) => {
    const { tokens } = output;
    if (!tokens.missing || !whole.length) return tokens;
    const { donor, shared } = whole
      .map((each) => ({ donor: each.tokens, shared: align(each, output).shared }))
      .reduce((best, each) => (each.shared.length > best.shared.length ? each : best));
    const ownStart = sum(shared, ({ right }) => Number(right !== undefined));
    const join = <T>(pick: (from: CompletionTokens) => ArrayLike<T> | undefined) =>
      Array.from({ length: shared.length + tokens.ids.length - ownStart }, (_, offset) =>
        offset < shared.length ? pick(donor)?.[offset] : pick(tokens)?.[offset - shared.length + ownStart],
      );
    return { ids: Int32Array.from(join(({ ids }) => ids)), pieces: join(({ pieces }) => pieces) };
  });
}

export const meanOf = (values: number[]) => (values.length ? sum(values, (value) => value) / values.length : undefined);

/** One value a finished sample for each measure that it has, since a stopped or failed one would mislead. */
export function measure(samples: Sample[]) {
  const done = samples.filter(({ state }) => state === 'done');
  const meanLogprob = ({ tokens }: Sample) =>
    meanOf([...(tokens?.logprobs ?? [])].filter((value) => value > NO_LOGPROB));
  return {
    finished: done.length,
    lengths: done.flatMap(({ length }) => length ?? []),
    meanLogprobs: done.flatMap((sample) => meanLogprob(sample) ?? []),
    seconds: done.flatMap(({ seconds }) => seconds ?? []),
    distinct: new Set(done.map(({ text, tokens }) => `${tokens?.ids} ${text}`)).size,
  };
}
