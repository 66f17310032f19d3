import type { ExchangeReader } from '../protocols/exchange';
import { commonPrefixLength, fromUtf8, toByteString } from '../support/bytes';
import { sum } from '../support/lists';
import { type Message, messageText } from '../trace/message';
import { NO_LOGPROB, UNKNOWN_ID } from '../trace/node';
import type { CompletionTokens } from '../trace/turn';
import type { Sample } from './comparison';

export function wholeText(message: Message): string {
  const calls = message.toolCalls?.map((call) => `${call.name}(${call.arguments})`) ?? [];
  return [message.reasoning, messageText(message), ...calls].filter(Boolean).join('\n');
}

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
    finishReason: choice?.finishReason,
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

/** How many tokens all the runs open with. */
export function sharedLength(runs: CompletionTokens[]): number {
  const [first = [], ...others] = tokenKeys(runs);
  return Math.min(first.length, ...others.map((keys) => commonPrefixLength(first, keys)));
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
