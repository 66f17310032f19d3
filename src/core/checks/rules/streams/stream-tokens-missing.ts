import type { ModelCall } from '../../../trace/trace';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { choicesShowing, faultsFor, lacksResponse, nodeOf, raise, spoilAll, wiresOf } from './exchanges';

function lacksOnlyStopLogprob(input: RuleInput, call: ModelCall): boolean {
  const node = nodeOf(input, call);
  const first = node?.values.logprobs?.findIndex(
    (logprob, offset) => node.mask?.[offset] === 1 && Number.isNaN(logprob),
  );
  return node !== undefined && call.finishReason !== 'length' && first === node.tokenIds.length - 1;
}

export const streamTokensMissing = defineRule({
  id: 'stream-tokens-missing',
  title: 'Tokens missing from the response',
  severity: 'error',
  when: 'Ids or logprobs were asked for, and fewer arrived than the server says it generated. One unsent stop token passes. It is a warning where no usage confirms the loss, where no tokens came at all, or where only the stop token lacks its logprob.',
  why: 'The trainer gets a sequence with holes, which the model never sampled. The lost tokens are often the think and tool-call markers.',
  fix: "Take ids from a call that is not streamed. To stream, turn the server's reasoning and tool parsers off, except on SGLang, which loses logprobs when it has no parser.",
  spoils: true,
  lacks: lacksResponse,
  *check(input) {
    for (const wire of wiresOf(input)) {
      const faults = faultsFor('stream-tokens-missing', wire);
      const choices = choicesShowing(wire, (call) => nodeOf(input, call)?.missing);
      const raised = raise(input, faults, choices);
      if (!raised) continue;
      const node = nodeOf(input, raised);
      const hasBareIds = node?.mask?.includes(1) && faults.some(({ rule }) => rule === 'logprobs-missing');
      if (node && hasBareIds && faults.length === 1 && choices.every(({ call }) => lacksOnlyStopLogprob(input, call))) {
        spoilAll(input, choices);
        const offset = node.tokenIds.length - 1;
        const tokens = input.trained(raised.node ?? 0, offset);
        yield { ...raised, offset, tokens, message: `${raised.message} Only the stop token has none.` };
        continue;
      }
      const severity = hasBareIds ? 'error' : raised.severity;
      if (severity === 'error') spoilAll(input, choices);
      const gap = node?.missing?.gaps[0];
      yield { ...raised, severity, offset: gap && Math.min(gap.offset, node.tokenIds.length - 1) };
    }
  },
});
