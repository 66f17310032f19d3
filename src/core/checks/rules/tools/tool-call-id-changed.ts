import { at } from '../../../support/lists';
import { defineRule } from '../../rule';
import { asOne } from '../output/replies';
import { forksOfKind, trainedAfter } from '../prefix/fork-kinds';

export const toolCallIdChanged = defineRule({
  id: 'tool-call-id-changed',
  title: 'Client changed a call id',
  severity: 'warning',
  when: "A reply is sent back with another id on one of its tool calls. It is only a note unless the model reads ids: its template prints them, or the id is made from the tool's name, as Kimi's are.",
  why: 'The model sees ids in a form that it did not write, and copies it. The parser may then reject its next call.',
  fix: 'Send each id back exactly as it came, in the call and in its result.',
  check: (input) =>
    asOne(
      forksOfKind(input, 'call-id').flatMap(({ fork }) => {
        const [sampled = [], resent = []] = [fork.sibling, fork.node].map(
          (node) => at(input.trace.nodes, node).message.toolCalls,
        );
        const position = sampled.findIndex(({ id }, each) => id !== resent[each]?.id);
        const original = sampled[position];
        if (!original) return [];
        const isRead = input.profile?.showsCallIds || original.id.includes(original.name);
        return {
          node: fork.node,
          message: `The client changed the call id ${JSON.stringify(original.id)} to ${JSON.stringify(resent[position]?.id)}, which starts a new branch.`,
          tokens: trainedAfter(input, fork),
          severity: isRead ? undefined : ('info' as const),
        };
      }),
    ),
});
