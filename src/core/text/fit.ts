import { fromUtf8 } from '../support/bytes';
import { count, integer } from '../support/words';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { type Message, messageText } from '../trace/message';
import type { Trace } from '../trace/trace';

const NODES_CHECKED = 8;
const TOKENS_CHECKED = 500;
const WORDS_PER_NODE = 12;
const FEWEST_WORDS = 4;
/** With this many found, a third of all is certain, so no more are looked for. */
const ENOUGH_WORDS = (NODES_CHECKED * WORDS_PER_NODE) / 3;
/** Twice the special tokens of Llama 4, which reserves the most of the families that use tiktoken. */
const MOST_UNLISTED_IDS = 4096;

/** Says why `vocabulary` plainly is not the one that made this trace, from a bounded sample of its nodes. */
export function findMismatch(trace: Trace, vocabulary: Vocabulary): string | undefined {
  const withIds = trace.nodes.filter((node) => (node.tokenIds[0] ?? -1) >= 0);
  const sample = [...withIds.filter((node) => node.sampled), ...withIds.filter((node) => !node.sampled)];
  const unlistedBelow = vocabulary.isPartial ? vocabulary.size + MOST_UNLISTED_IDS : -Infinity;
  let words = 0;
  let found = 0;
  let tokens = 0;
  let unknown = 0;
  for (const node of sample.slice(0, NODES_CHECKED)) {
    // A message's text ends near its node's end, whatever tools or history were rendered before it.
    const ids = node.tokenIds.subarray(-TOKENS_CHECKED);
    const expected = found < ENOUGH_WORDS ? lastWordsOf(node.message) : [];
    const decoded = expected.length ? fromUtf8(vocabulary.decode(ids)) : '';
    words += expected.length;
    found += expected.filter((word) => decoded.includes(word)).length;
    tokens += ids.length;
    for (let position = 0; position < ids.length; position++) {
      const id = ids[position] as number;
      if (!vocabulary.has(id) && id >= unlistedBelow) unknown++;
    }
  }
  // A model can sample the odd padding id beyond its tokenizer, so one or two prove nothing.
  if (unknown > 2 && unknown > tokens / 100) {
    return `${integer(unknown)} of ${count(tokens, 'token')} checked are not among its ${count(vocabulary.size, 'id')}`;
  }
  if (words >= FEWEST_WORDS && found < words / 3) {
    return `only ${found} of ${words} words checked from the messages appear in the decoded tokens`;
  }
  return undefined;
}

export const vocabularyIfFits = (trace: Trace, vocabulary: Vocabulary | undefined) =>
  vocabulary && !findMismatch(trace, vocabulary) ? vocabulary : undefined;

function lastWordsOf(message: Message): string[] {
  const text = messageText(message) || message.toolCalls?.at(-1)?.arguments || message.reasoning || '';
  return (text.slice(-400).match(/\p{L}{3,8}/gu) ?? []).slice(-WORDS_PER_NODE);
}

/** The same question for one prompt: whether its last message is nowhere in the decoded ids. */
export function misreadsPrompt(messages: Message[], ids: Int32Array, vocabulary: Vocabulary): boolean {
  const expected = messages.slice(-1).flatMap(lastWordsOf);
  const decoded = fromUtf8(vocabulary.decode(ids.subarray(-TOKENS_CHECKED)));
  return expected.length > 0 && !expected.some((word) => decoded.includes(word));
}
