import { commonPrefixLength } from '../../../support/bytes';
import { tryParseJson } from '../../../support/json';
import { ellipsis } from '../../../support/words';
import { Sequence } from '../../../trace/sequence';
import { defineRule } from '../../rule';
import { forksOfKind, lacksPrompts, tokensAlong, trainedAfter } from './fork-kinds';

function nameDifference(sampled: string, resent: string): string {
  const agree = (normalise: (text: string) => string) => normalise(sampled) === normalise(resent);
  if (agree((text) => text.replace(/\s/g, ''))) return 'other spacing';
  if (tryParseJson(sampled) === undefined) return 'another form';
  return agree((text) => JSON.stringify(tryParseJson(text))) ? 'other escapes or number forms' : 'another key order';
}

function describeForms(sampled: string, resent: string): string {
  const start = Math.max(0, commonPrefixLength(sampled, resent) - 40);
  const show = (text: string) => `\`${start ? '…' : ''}${ellipsis(text.slice(start).trim(), 100)}\``;
  return `A tool call came back with ${nameDifference(sampled, resent)}: sampled as ${show(sampled)}, sent back as ${show(resent)}.`;
}

export const toolCallRewritten = defineRule({
  id: 'tool-call-rewritten',
  title: 'Tool call written out again',
  severity: 'warning',
  when:
    'A later prompt has the same tool call in other spacing, key order or escapes. ' +
    'A call whose values changed is an edit, and counts as a prefix break.',
  why: 'The rollout splits into two rows at each such call, and the model reads a history that it did not write.',
  fix: 'Send the arguments back as the string that was sampled, without parsing and printing them.',
  lacks: lacksPrompts,
  *check(input) {
    for (const { fork, forms } of forksOfKind(input, 'tool-call')) {
      const start = fork.offset ?? 0;
      const show = (last: number) => tokensAlong(input, last, start, start + 4);
      yield {
        ...new Sequence(input.trace, fork.sibling).addressAt(start),
        message: forms
          ? describeForms(...forms)
          : `A tool call seems to have been rewritten: sampled as ${show(fork.sibling)}, sent back as ${show(fork.lastNode)}.`,
        tokens: trainedAfter(input, fork),
      };
    }
  },
});
