import { dig } from '../../../support/json';
import { count, ellipsis } from '../../../support/words';
import { writtenCalls } from '../../../template/calls';
import { splitReasoning } from '../../../template/recognise';
import { childrenOf } from '../../../trace/graph';
import { messageText, wholeText } from '../../../trace/message';
import type { TraceNode } from '../../../trace/node';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { isCutByMask, type Reply } from '../masks/sampled-span';
import { repliesWithControls } from '../output/replies';
import { offeredTools } from './offered';

/** The calls that the model wrote and meant, from its tokens where they have a call's markers, and else its text. */
function meantCalls(input: RuleInput, node: TraceNode, isMarked: boolean) {
  const { message } = node;
  const names = offeredTools(input).map(({ name }) => name);
  const text = messageText(message);
  const sampled = isMarked ? input.textOf(node, node.mask?.indexOf(1)) : text;
  const { reasoning = isMarked ? '' : (message.reasoning ?? ''), answer } = splitReasoning(sampled, input.profile);
  const callsIn = (part: string, inReasoning: boolean) =>
    writtenCalls(part, names, input.profile).map((body) => ({ body, inReasoning }));
  // A call in the reasoning is a draft if anything came of the reply after it.
  const drafts =
    message.toolCalls?.length || splitReasoning(text, input.profile).answer.trim() ? [] : callsIn(reasoning, true);
  return [...drafts, ...callsIn(answer, false)];
}

/** A trainer's row has no parsed calls, and an environment that parses the text itself answers with a result. */
const isParsedElsewhere = ({ trace }: RuleInput, { id, node }: Reply) =>
  !node.message.toolCalls?.length &&
  ((isCutByMask(node) && !wholeText(node.message)) ||
    childrenOf(trace, id).some((child) => trace.nodes[child]?.message.role === 'tool'));

export const toolCallUnparsed = defineRule({
  id: 'tool-call-unparsed',
  title: 'Tool call not parsed',
  severity: 'warning',
  when: 'Tools were offered and the model wrote a whole call, in the syntax of any family and with or without its markers, but the message lacks that call. Examples in code fences, drafts in the reasoning, cut replies and `tool_choice: "none"` pass.',
  why: 'The tool never runs, so a correct call is punished and the model learns to stop calling.',
  fix: 'Start the server with the tool parser for this model, and check that the reasoning parser does not swallow calls.',
  *check(input) {
    if (!offeredTools(input).length) return;
    for (const reply of repliesWithControls(input)) {
      const { id, node, call, controls } = reply;
      const choice = call?.sampling?.tool_choice;
      if (!input.isSound(id) || call?.finishReason === 'length' || (dig(choice, 'type') ?? choice) === 'none') continue;
      const parsed = node.message.toolCalls?.length ?? 0;
      const opens = controls.filter(({ marker }) => marker === 'toolCall');
      if (isParsedElsewhere(input, reply) || (parsed && opens.length <= parsed)) continue;
      // A server may drop a call that has no markers of its own, so that only the tokens hold it.
      const isMarked = opens.length > 0 || (controls.length > 0 && !messageText(node.message).trim());
      const meant = meantCalls(input, node, isMarked);
      const first = meant[parsed];
      if (!first) continue;
      const isInText = messageText(node.message).includes(first.body);
      const outcome = isInText ? 'left in the text' : first.inReasoning ? 'left in the reasoning' : 'dropped';
      const offset = opens.at(parsed - meant.length)?.offset;
      const close = controls.find((each) => each.marker === 'toolCallEnd' && each.offset > (offset ?? Infinity));
      yield {
        node: id,
        offset,
        end: close && close.offset + 1,
        message: `The model wrote ${count(meant.length, 'tool call')}, but the message has ${parsed}. This one was ${outcome}: ${ellipsis(first.body, 120)}`,
        tokens: input.trained(id),
      };
    }
  },
});
