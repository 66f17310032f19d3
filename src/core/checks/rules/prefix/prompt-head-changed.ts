import { commonPrefixLength } from '../../../support/bytes';
import { at, sum } from '../../../support/lists';
import { count } from '../../../support/words';
import type { Fork } from '../../../trace/forks';
import { endOf, graphOf, pathTo } from '../../../trace/graph';
import { messageText } from '../../../trace/message';
import { countSampled } from '../../../trace/node';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { addressOfFork, comparesIds, continuedReply, forksOfKind, tokensAlong, trainedAfter } from './fork-kinds';

function describeChange(input: RuleInput, fork: Fork): string {
  const { trace } = input;
  const previous = continuedReply(input, fork) ?? fork.sibling;
  const oldHead = at(pathTo(trace, previous), at(graphOf(trace).depths, fork.node));
  const textOf = (node: number) => messageText(at(trace.nodes, node).message);
  const before = textOf(oldHead);
  const after = textOf(fork.node);
  if (before !== after) {
    const differsAt = commonPrefixLength(before, after);
    const show = (text: string) => JSON.stringify(text.slice(Math.max(0, differsAt - 24), differsAt + 24));
    return `${show(before)} became ${show(after)}`;
  }
  if (!comparesIds(trace, fork)) return 'the tool list differs';
  const show = (last: number) => tokensAlong(input, last, fork.offset, fork.offset + 4);
  return `${show(fork.closestNode)} became ${show(fork.lastNode)}`;
}

function describeCost({ trace }: RuleInput, fork: Fork): string {
  if (!comparesIds(trace, fork)) return '';
  const length = endOf(trace, fork.lastNode) - countSampled(at(trace.nodes, fork.lastNode));
  return ` ${Math.round(100 * Math.max(0, 1 - fork.offset / length))}% of that prompt comes after the change.`;
}

export const promptHeadChanged = defineRule({
  id: 'prompt-head-changed',
  title: 'System prompt changes on every call',
  severity: 'warning',
  when:
    'The system prompt or tool list changes on two or more calls in a row of one conversation. ' +
    'A single change passes, and so does a sub-agent with its own history.',
  why: 'Every call becomes its own training row, and the server can reuse none of its cache past the change.',
  fix: 'Take the clock, counter or hash out of the system prompt, or put it in the newest message.',
  *check(input) {
    const forks = forksOfKind(input, 'head').map(({ fork }) => fork);
    const [first] = forks;
    if (!first) return;
    yield {
      ...addressOfFork(input.trace, first),
      message:
        `The start of the prompt changed on ${count(forks.length, 'call')}. ` +
        `The first time, ${describeChange(input, first)}.${describeCost(input, first)}`,
      tokens: sum(forks, (fork) => trainedAfter(input, fork)),
    };
  },
});
