import { tryParseJson } from '../../../support/json';
import type { TraceNode } from '../../../trace/node';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { limitReached } from '../output/limits';
import { choicesShowing, faultsFor, lacksResponse, nodeOf, raise, wiresOf } from './exchanges';

const brokenArguments = (node: TraceNode | undefined) =>
  node?.message.toolCalls?.find((call) => call.arguments.trim() && tryParseJson(call.arguments) === undefined)
    ?.arguments;

const wasSampled = (input: RuleInput, node: TraceNode, text: string) => input.textOf(node).includes(text.trim());

export const streamToolDelta = defineRule({
  id: 'stream-tool-delta',
  title: 'Tool-call fragments do not join',
  severity: 'error',
  when: 'A tool call gets two ids or no name, or its fragments do not add up to JSON. Replies cut by a limit pass. It is a warning where the model itself wrote the bad JSON, or a fragment lacks its index. A later fragment with an empty name is a note.',
  why: 'The tool fails or runs with other arguments, and the model is rewarded for a mistake that the server made.',
  fix: 'Give each call of a reply its own index, and send its id and name once.',
  lacks: lacksResponse,
  *check(input) {
    for (const wire of wiresOf(input)) {
      const choices = choicesShowing(wire, (call) => brokenArguments(nodeOf(input, call)));
      const raised = raise(input, faultsFor('stream-tool-delta', wire), choices);
      if (!raised) continue;
      const node = nodeOf(input, raised);
      const broken = brokenArguments(node);
      if (broken && choices.every(({ call }) => limitReached(input, call))) continue;
      if (node && broken && (!wire.exchange.streamed || wasSampled(input, node, broken)))
        yield { ...raised, severity: 'warning', message: `${raised.message} The model seems to have written it so.` };
      else yield raised;
    }
  },
});
