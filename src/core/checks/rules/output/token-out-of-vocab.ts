import { memoised } from '../../../support/lists';
import { count } from '../../../support/words';
import type { Vocabulary } from '../../../tokenizer/vocabulary';
import { isSampledAt, UNKNOWN_ID } from '../../../trace/node';
import { defineRule } from '../../rule';

const firstUnassigned = memoised((vocabulary: Vocabulary) => {
  let id = 0;
  while (vocabulary.has(id)) id++;
  return id;
});

function strangeOffsets(ids: Int32Array, vocabulary: Vocabulary): number[] {
  const assignedBelow = firstUnassigned(vocabulary);
  const offsets: number[] = [];
  for (let offset = 0; offset < ids.length; offset++) {
    const id = ids[offset] ?? UNKNOWN_ID;
    if ((id < UNKNOWN_ID || id >= assignedBelow) && !vocabulary.has(id)) offsets.push(offset);
  }
  return offsets;
}

export const tokenOutOfVocab = defineRule({
  id: 'token-out-of-vocab',
  title: 'Token id outside the vocabulary',
  severity: 'error',
  when: 'An id is negative, or the tokenizer has no entry for it. Added tokens and declared image or video ids pass, as does −1, which stands for an unknown id. Many different ids give one warning instead, since the tokenizer is then likely the wrong one.',
  why: 'Such an id decodes to nothing, so the reward never sees it while the trainer still learns from it, or crashes.',
  fix: "Mask the logits beyond the tokenizer's size. Embedding tables are often padded past it.",
  thresholds: {
    distinctIds: { value: 8, about: 'From this many different unknown ids, the tokenizer is doubted. Untuned.' },
  },
  lacks({ lacksIds, vocabulary, trace }) {
    if (lacksIds || !vocabulary) return lacksIds ?? 'a tokenizer';
    const isUnlisted = (id: number) => id >= 0 && !vocabulary.has(id);
    return vocabulary.isPartial && trace.nodes.some(({ tokenIds }) => tokenIds.some(isUnlisted))
      ? 'a tokenizer that lists all its special tokens'
      : undefined;
  },
  *check(input, { distinctIds }) {
    const { vocabulary, trace } = input;
    if (!vocabulary) return;
    const strangers = new Set<number>();
    let first: { node: number; offset: number; tokenId: number; sampled: boolean } | undefined;
    let hits = 0;
    let tokens = 0;
    for (const [id, node] of trace.nodes.entries()) {
      for (const offset of strangeOffsets(node.tokenIds, vocabulary)) {
        const tokenId = node.tokenIds[offset] ?? UNKNOWN_ID;
        if (trace.mediaTokens?.[tokenId]) continue;
        first ??= { node: id, offset, tokenId, sampled: isSampledAt(node, offset) };
        strangers.add(tokenId);
        hits++;
        tokens += input.trained(id, offset, offset + 1);
      }
    }
    if (!first) return;
    const isDoubtful = strangers.size >= distinctIds;
    const sentences = [
      `Id ${first.tokenId}, which ${first.sampled ? 'the model sampled' : 'is in the prompt'}, is not among the tokenizer's ${count(vocabulary.size, 'id')}.`,
      hits > 1 && `This rollout has ${count(hits, 'such token')}, with ${count(strangers.size, 'different id')}.`,
      isDoubtful && 'The tokenizer may be the wrong one.',
    ];
    const message = sentences.filter(Boolean).join(' ');
    yield { node: first.node, offset: first.offset, severity: isDoubtful ? 'warning' : 'error', message, tokens };
  },
});
