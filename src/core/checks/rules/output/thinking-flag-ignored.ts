import { sameItems } from '../../../support/bytes';
import { dig, type JsonObject } from '../../../support/json';
import { groupBy } from '../../../support/lists';
import { ellipsis } from '../../../support/words';
import { splitReasoning } from '../../../template/recognise';
import { type Message, messageText } from '../../../trace/message';
import type { TraceNode } from '../../../trace/node';
import { defineRule, type RawFinding } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { asOne } from './replies';

const SWITCHES = [
  'chat_template_kwargs.enable_thinking',
  'chat_template_kwargs.thinking',
  'enable_thinking',
  'thinking.type',
  'reasoning_effort',
].map((name) => ({ name, path: name.split('.') }));

const MEANINGS = new Map<unknown, boolean>([
  [true, true],
  ['enabled', true],
  [false, false],
  ['disabled', false],
  ['none', false],
]);

interface Flag {
  on: boolean;
  written: string;
}

function flagsIn(sampling: JsonObject | undefined): Flag[] {
  const flags: Flag[] = [];
  for (const { name, path } of SWITCHES) {
    const value = dig(sampling, ...path) ?? dig(sampling?.extra_body, ...path);
    const on = MEANINGS.get(value);
    if (on !== undefined) flags.push({ on, written: `${name}: ${JSON.stringify(value)}` });
  }
  return flags;
}

const reasoningOf = ({ profile }: RuleInput, message: Message) =>
  (message.reasoning ?? splitReasoning(messageText(message), profile).reasoning ?? '').trim();

/** The generation prompt, which is where a template acts on the flag. */
const headOf = (node: TraceNode) => node.tokenIds.subarray(0, Math.max(0, node.mask?.indexOf(1) ?? 0));

type Flagged = RuleInput['replies'][number] & { flags: Flag[] };

function problemOf(
  input: RuleInput,
  reply: Flagged,
  all: Flagged[],
): Pick<RawFinding, 'message' | 'severity'> | undefined {
  const { node, flags } = reply;
  const off = flags.find(({ on }) => !on);
  const on = flags.find(({ on }) => on);
  if (!off) return undefined;
  if (on) return { severity: 'error', message: `The request has both ${off.written} and ${on.written}.` };
  const head = headOf(node);
  const ending = head.length ? ` The prompt ends with ${input.quote(node, head.length - 8, head.length)}.` : '';
  const reasoning = reasoningOf(input, node.message);
  if (reasoning) {
    const message = `The request has ${off.written}, but the reply reasons: ${JSON.stringify(ellipsis(reasoning, 60))}.${ending}`;
    if (head.some((_id, offset) => input.markerAt(node, offset) === 'thinkEnd'))
      return { severity: 'info', message: `${message} That is the right prompt, so this is the model's own doing.` };
    // A prompt that cannot be read may have been right.
    return { severity: head.length && input.lacksText ? 'warning' : 'error', message };
  }
  const hasTwin = all.some(
    (other) =>
      other.node.parent === node.parent && other.flags.every((flag) => flag.on) && sameItems(head, headOf(other.node)),
  );
  return head.length && hasTwin
    ? { severity: 'error', message: `The prompt has the same ids with ${off.written} as with thinking on.${ending}` }
    : undefined;
}

export const thinkingFlagIgnored = defineRule({
  id: 'thinking-flag-ignored',
  title: 'Thinking switch had no effect',
  severity: 'error',
  when: 'A request turns thinking off and the reply reasons anyway, or its prompt is the same as with thinking on, or it sets two switches that disagree. An empty think block passes. If the prompt did close the think block, it is only a note.',
  why: 'The run trains another mode than was meant, and spends its token budget on reasoning.',
  fix: 'Send the one switch that this server and template read. For Qwen3 that is `chat_template_kwargs.enable_thinking`.',
  lacks: ({ trace }) => (trace.calls.some((call) => call.sampling) ? undefined : 'recorded sampling settings'),
  check(input) {
    const flagged = input.replies.flatMap((reply) => {
      const flags = flagsIn(reply.call?.sampling);
      return flags.length ? { ...reply, flags } : [];
    });
    const all = flagged.flatMap((reply) => {
      const { id, node, call } = reply;
      const problem = problemOf(input, reply, flagged);
      if (!problem || !call) return [];
      const offset = node.tokenIds.length ? headOf(node).length : undefined;
      return { ...problem, node: id, offset, call: input.trace.calls.indexOf(call), tokens: input.trained(id) };
    });
    return [...groupBy(all, ({ severity }) => severity).values()].flatMap(asOne);
  },
});
