import { forkLabel } from '../../../trace/fork-words';
import type { Fork } from '../../../trace/forks';
import { endOf } from '../../../trace/graph';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { addressOfFork, comparesIds, forksOfKind, textAlong, tokensAlong, trainedAfter } from './fork-kinds';

const ON_PURPOSE = new Set<Fork['cause']>(['retry', 'subagent', 'history_compaction']);
/** These were guessed from the shape of the change, and the rule for each has turned the fork down. */
const RULED_OUT = new Set<Fork['cause']>(['bpe_drift', 'tool_call_reserialized', 'unknown']);
const CONTEXT = 5;

function describeDifference(input: RuleInput, fork: Fork): string {
  const { trace } = input;
  if (!comparesIds(trace, fork)) return '';
  const { offset, closestNode, lastNode } = fork;
  if (offset >= Math.min(endOf(trace, closestNode), endOf(trace, lastNode))) return ' No token differs.';
  const show = (last: number, start: number) =>
    input.vocabulary
      ? JSON.stringify(textAlong(input, last, start, start + CONTEXT))
      : tokensAlong(input, last, start, start + CONTEXT);
  const lead = offset >= CONTEXT ? `, after ${show(lastNode, offset - CONTEXT)}` : '';
  return ` At position ${offset}${lead}, it has ${show(lastNode, offset)} in place of ${show(closestNode, offset)}.`;
}

export const prefixBreak = defineRule({
  id: 'prefix-break',
  title: 'Prompt does not continue the last one',
  severity: 'info',
  when:
    'A call starts a new branch, and no other rule says why. Retries, sub-agents and compaction do so on purpose: ' +
    'they are listed, but count no tokens as affected.',
  why: 'Each branch is a training row of its own, so what they share goes through the model more than once.',
  fix: 'If the branch was not meant, find where the agent edits, trims or reorders earlier messages.',
  *check(input) {
    for (const { fork } of forksOfKind(input, 'other')) {
      const cause = RULED_OUT.has(fork.cause) ? '' : ` (${fork.certain ? '' : 'likely '}${forkLabel(fork)})`;
      yield {
        ...addressOfFork(input.trace, fork),
        message: `A call starts a new branch${cause}.${describeDifference(input, fork)}`,
        tokens: ON_PURPOSE.has(fork.cause) ? 0 : trainedAfter(input, fork),
      };
    }
  },
});
