import { at } from '../../../support/lists';
import { count } from '../../../support/words';
import { Sequence } from '../../../trace/sequence';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { forksOfKind, lacksPrompts, tokensAlong, trainedAfter } from './fork-kinds';

const MOST_SHOWN = 8;
const SHOWN_WITHOUT_TOKENIZER = 3;

/** How many tokens each side takes to reach the same byte again. */
function lengthsOfSplits({ vocabulary }: RuleInput, sampled: Int32Array, resent: Int32Array): [number, number] {
  if (!vocabulary) return [SHOWN_WITHOUT_TOKENIZER, SHOWN_WITHOUT_TOKENIZER];
  const size = (ids: Int32Array, length: number) => vocabulary.decode(ids.subarray(0, length)).length;
  let left = 1;
  let right = 1;
  while (Math.max(left, right) < MOST_SHOWN && size(sampled, left) !== size(resent, right)) {
    if (size(sampled, left) < size(resent, right)) left++;
    else right++;
  }
  return [left, right];
}

export const retokenizationDrift = defineRule({
  id: 'retokenization-drift',
  title: 'Reply sent back under other ids',
  severity: 'warning',
  when:
    'A later prompt spells a reply with the same bytes but other ids. Without a tokenizer this is judged from the ' +
    'shape of the change. It is a warning, because each branch still trains on the ids that it sampled.',
  why:
    'The rollout splits into two rows that repeat their context. A trainer that keeps only the last prompt ' +
    'would train on ids that were never sampled.',
  fix: 'Keep the sampled ids and add the new turn to them, instead of encoding the whole conversation again.',
  lacks: lacksPrompts,
  *check(input) {
    const { trace } = input;
    for (const { fork } of forksOfKind(input, 'drift')) {
      const start = fork.offset ?? 0;
      const before = new Sequence(trace, fork.sibling);
      const after = new Sequence(trace, fork.lastNode);
      const end = start + MOST_SHOWN;
      const [left, right] = lengthsOfSplits(input, before.tokenIds(start, end), after.tokenIds(start, end));
      const sampled = tokensAlong(input, fork.sibling, start, start + left);
      const resent = tokensAlong(input, fork.lastNode, start, start + right);
      const tokens = trainedAfter(input, fork);
      const isDerived = at(trace.nodes, fork.lastNode).provenance?.promptIds === 'derived';
      yield {
        ...before.addressAt(start),
        message:
          `The model sampled ${sampled}, but a later prompt has ${resent}, ` +
          `${fork.certain ? 'which is' : 'probably'} the same text. The new branch has ${count(tokens, 'trained token')}.`,
        tokens,
        severity: isDerived && !fork.certain ? 'info' : undefined,
      };
    }
  },
});
