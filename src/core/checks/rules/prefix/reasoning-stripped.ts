import { at } from '../../../support/lists';
import { count } from '../../../support/words';
import { type Fork, tokensProcessedAgain } from '../../../trace/forks';
import { graphOf } from '../../../trace/graph';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { forksOfKind, lacksPrompts, trainedAfter } from './fork-kinds';

function describeLoss(input: RuleInput, fork: Fork, offset: number): string {
  const original = at(input.trace.nodes, fork.sibling);
  let end = offset;
  while (end < original.tokenIds.length && input.markerAt(original, end) !== 'thinkEnd') end++;
  const size = end < original.tokenIds.length ? ` (${count(end + 1 - offset, 'token')})` : '';
  const culprit = fork.cause === 'reasoning_stripped_by_client' ? 'The client' : 'The chat template';
  return `${culprit} ${fork.certain ? 'left' : 'seems to have left'} this reply's reasoning${size} out of a later prompt.`;
}

export const reasoningStripped = defineRule({
  id: 'reasoning-stripped',
  title: 'Reasoning dropped from the history',
  severity: 'info',
  when:
    'A later prompt has a reply without its reasoning. Many templates do this on purpose. ' +
    'It is a warning when the reasoning comes back as ordinary text, outside its markers.',
  why: 'Each such turn starts another training row, which runs its whole context through the model again.',
  fix: 'Pick a template that keeps reasoning, and send it back in its own field. Otherwise keep one row for each turn.',
  lacks: lacksPrompts,
  *check(input) {
    for (const { fork, moved } of forksOfKind(input, 'reasoning')) {
      const { tokenIds } = at(input.trace.nodes, fork.sibling);
      const differsAt = (fork.offset ?? 0) - at(graphOf(input.trace).starts, fork.sibling);
      const offset = differsAt >= 0 && differsAt < tokenIds.length ? differsAt : 0;
      const what = moved
        ? "A later prompt has this reply's reasoning outside its markers, as if it were the answer."
        : describeLoss(input, fork, offset);
      yield {
        node: fork.sibling,
        offset,
        message: `${what} That adds a training row, which repeats ${count(tokensProcessedAgain(fork) ?? 0, 'token')}.`,
        tokens: trainedAfter(input, fork),
        severity: moved ? 'warning' : undefined,
      };
    }
  },
});
