import { at, sum } from '../../../support/lists';
import { readableCallId } from '../../../template/families';
import { defineRule, type RawFinding } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { asOne } from '../output/replies';
import { forksOfKind, trainedAfter } from '../prefix/fork-kinds';

const changed = (from: string, to: string | undefined) =>
  `The client changed the call id ${JSON.stringify(from)} to ${JSON.stringify(to)}`;

function changedAtForks(input: RuleInput): RawFinding[] {
  return forksOfKind(input, 'call-id').flatMap(({ fork }) => {
    const [sampled = [], resent = []] = [fork.sibling, fork.node].map(
      (id) => at(input.trace.nodes, id).message.toolCalls,
    );
    const position = sampled.findIndex(({ id }, each) => id !== resent[each]?.id);
    const original = sampled[position];
    if (!original) return [];
    const isRead = input.profile?.showsCallIds || original.id.includes(original.name);
    return {
      node: fork.node,
      message: `${changed(original.id, resent[position]?.id)}, which starts a new branch.`,
      tokens: trainedAfter(input, fork),
      severity: isRead ? undefined : 'info',
    };
  });
}

const letters = (text: string) => text.replace(/[^a-z0-9]/gi, '');

/** Where the first reply is in another record, an id can still show that it lost its punctuation. */
function mangledInHistory(input: RuleInput): RawFinding[] {
  const sampled = new Set(input.replies.flatMap(({ node }) => node.message.toolCalls?.map(({ id }) => id) ?? []));
  return input.trace.nodes.flatMap(({ message: { toolCalls = [] } }, node) =>
    toolCalls.flatMap(({ id, name }) => {
      const original = readableCallId(name, letters(id).slice(letters(readableCallId(name, '')).length));
      if (sampled.has(id) || id === original || letters(id) !== letters(original) || !/:\d+$/.test(original)) return [];
      const tokens = sum(input.replies, (reply) => (reply.id > node ? input.trained(reply.id) : 0));
      return { node, message: `${changed(original, id)}, to judge by its form.`, tokens };
    }),
  );
}

export const toolCallIdChanged = defineRule({
  id: 'tool-call-id-changed',
  title: 'Client changed a call id',
  severity: 'warning',
  when: "A reply is sent back with another id on one of its tool calls. It is only a note unless the model reads ids: its template prints them, or the id is made from the tool's name, as Kimi's are.",
  why: 'The model sees ids in a form that it did not write, and copies it. The parser may then reject its next call.',
  fix: 'Send each id back exactly as it came, in the call and in its result.',
  check(input) {
    const atForks = changedAtForks(input);
    return asOne(atForks.length ? atForks : mangledInHistory(input));
  },
});
