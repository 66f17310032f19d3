import { asString, dig, tryParseJson } from '../../../support/json';
import { count, ellipsis } from '../../../support/words';
import { messageText } from '../../../trace/message';
import type { TraceNode } from '../../../trace/node';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { type Control, repliesWithControls } from './replies';

interface Written {
  body: string;
  inReasoning: boolean;
  offset?: number;
  end?: number;
}

const isCall = (body: string) => asString(dig(tryParseJson(body), 'name')) || /^<function=.+<\/function>$/s.test(body);
const endsInsideFence = (before: string) => before.split('```').length % 2 === 0 || before.endsWith('`');

function callsInTokens(input: RuleInput, node: TraceNode, controls: Control[]): Written[] {
  const reasoningEnd = controls.find(({ marker }) => marker === 'thinkEnd')?.offset ?? -1;
  return controls.flatMap(({ marker, offset }, position) => {
    const close = controls[position + 1];
    if (marker !== 'toolCall' || close?.marker !== 'toolCallEnd') return [];
    const inReasoning = offset < reasoningEnd;
    if (endsInsideFence(input.textOf(node, inReasoning ? 0 : reasoningEnd, offset))) return [];
    return { body: input.textOf(node, offset + 1, close.offset).trim(), inReasoning, offset, end: close.offset + 1 };
  });
}

function callsInText(text: string, inReasoning: boolean): Written[] {
  if (!text.includes('</tool_call>')) return [];
  return [...text.matchAll(/<tool_call>(.*?)<\/tool_call>/gs)]
    .filter(({ index }) => !endsInsideFence(text.slice(0, index)))
    .map(([, body = '']) => ({ body: body.trim(), inReasoning }));
}

function lostCalls(input: RuleInput, node: TraceNode, controls: Control[]): Written[] {
  const { message } = node;
  const parsed = message.toolCalls ?? [];
  const text = messageText(message);
  const closed = controls.filter(({ marker }) => marker === 'toolCallEnd').length;
  if (closed ? closed <= parsed.length : parsed.length) return [];
  const written = (
    closed
      ? callsInTokens(input, node, controls)
      : [...callsInText(message.reasoning ?? '', true), ...callsInText(text, false)]
  ).filter(({ body }) => isCall(body));
  // A call in the reasoning is a draft if anything came of the reply after it.
  const meant = parsed.length || text.trim() ? written.filter(({ inReasoning }) => !inReasoning) : written;
  return meant.slice(parsed.length);
}

export const toolCallUnparsed = defineRule({
  id: 'tool-call-unparsed',
  title: 'Tool call not parsed',
  severity: 'warning',
  when: 'Tools were offered and the model wrote a whole `<tool_call>` block, but the message lacks that call. Examples in code fences, drafts in the reasoning, cut replies and `tool_choice: "none"` pass.',
  why: 'The tool never runs, so a correct call is punished and the model learns to stop calling.',
  fix: 'Start the server with the tool parser for this model, and check that the reasoning parser does not swallow calls.',
  *check(input) {
    if (!input.trace.tools.length && !input.trace.nodes.some(({ tools }) => tools?.length)) return;
    for (const { id, node, call, controls } of repliesWithControls(input)) {
      const choice = call?.sampling?.tool_choice;
      if (!input.isSound(id) || call?.finishReason === 'length' || (dig(choice, 'type') ?? choice) === 'none') continue;
      const lost = lostCalls(input, node, controls);
      const [first] = lost;
      if (!first) continue;
      const parsed = node.message.toolCalls?.length ?? 0;
      const isInText = messageText(node.message).includes(first.body);
      const outcome = isInText ? 'left in the text' : first.inReasoning ? 'left in the reasoning' : 'dropped';
      yield {
        node: id,
        offset: first.offset,
        end: first.end,
        message: `The model wrote ${count(parsed + lost.length, 'tool call')}, but the message has ${parsed}. This one was ${outcome}: ${ellipsis(first.body, 120)}`,
        tokens: input.trained(id),
      };
    }
  },
});
