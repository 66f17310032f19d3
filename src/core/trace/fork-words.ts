import { at } from '../support/lists';
import { count, integer } from '../support/words';
import { describeDifference } from './align';
import { type ForkCause, hasBrokenParent } from './fork-cause';
import { type Fork, tokensProcessedAgain } from './forks';
import { isRawPrompt } from './message';
import type { Trace } from './trace';

const WORDS: Record<ForkCause, { label: string; explanation: string }> = {
  reasoning_dropped: {
    label: 'reasoning dropped',
    explanation:
      'The client sent the reply back whole, but the chat template left its reasoning block out of the next prompt.',
  },
  reasoning_stripped_by_client: {
    label: 'reasoning stripped',
    explanation: 'The client sent the reply back without its reasoning, so the next prompt never contained it.',
  },
  bpe_drift: {
    label: 'tokenised differently',
    explanation:
      'The text is the same, but encoding it again gave other ids than the model sampled. ' +
      'Later turns saw the new ids.',
  },
  tool_call_reserialized: {
    label: 'tool call rewritten',
    explanation:
      'A tool call was parsed and written out again. It means the same, ' +
      'but its spacing or key order is not what the model sampled.',
  },
  tool_call_id_rewritten: {
    label: 'call id renamed',
    explanation: 'The client gave a tool call another id, so the reply no longer counts as the same message.',
  },
  history_compaction: {
    label: 'history compacted',
    explanation: 'Several earlier turns were replaced by a shorter history, and the rollout went on from there.',
  },
  history_edited: {
    label: 'history edited',
    explanation: 'The client sent a different message in a place where an earlier request had another.',
  },
  subagent: {
    label: 'sub-agent',
    explanation: 'A separate conversation began with its own first message, as a sub-agent or helper call does.',
  },
  tools_changed: {
    label: 'tools changed',
    explanation: 'The tool list changed. It is rendered at the start of the prompt, so nothing could be reused.',
  },
  retry: { label: 'retry', explanation: 'The same prompt was sampled again.' },
  batched: { label: 'batched', explanation: 'One call sent several prompts, and this is another of them.' },
  unknown: {
    label: 'cause unknown',
    explanation:
      'The messages are equal, but their tokens are not. The chat template or its arguments may have changed.',
  },
};

const hidesBehindGaps = (trace: Trace, fork: Fork) =>
  fork.cause === 'unknown' && at(trace.nodes, fork.sibling).missing !== undefined;

const HYPOTHETICAL = {
  resampled: {
    label: 're-sent',
    explanation: 'The call was sent again, and the server rendered or sampled something else.',
  },
  edited: {
    label: 'branched here',
    explanation: 'A replay continued from the recorded ids with another token in this place.',
  },
};

export const forkLabel = (fork: Fork) =>
  (fork.hypothetical ? HYPOTHETICAL[fork.hypothetical] : WORDS[fork.cause]).label;

/** The fork's position along its branch and, between two replies, the token's number in the reply. */
export const describeForkToken = ({ offset, difference }: Fork) =>
  offset === null ? undefined : `token ${integer(offset)}${difference ? ` (${describeDifference(difference)})` : ''}`;

export function explainFork(trace: Trace, fork: Fork): string {
  if (fork.hypothetical) return HYPOTHETICAL[fork.hypothetical].explanation;
  if (hasBrokenParent(trace, fork.node)) return "This node's parent is invalid in the file, so it is drawn as a root.";
  if (hidesBehindGaps(trace, fork))
    return 'The server left tokens out of the earlier reply, so that record cannot match this prompt.';
  if (fork.cause === 'unknown' && isRawPrompt(at(trace.nodes, fork.node).message))
    return 'The client rendered this prompt itself, and it does not repeat what came before.';
  return WORDS[fork.cause].explanation;
}

export function describeForkCost(fork: Fork): string {
  const again = tokensProcessedAgain(fork);
  if (again === null) return 'The cost is unknown, because the prompts have no token ids to compare.';
  const shared = fork.sharedTokens ?? 0;
  const parts = `${integer(shared)} in shared messages and ${integer(again - shared)} stored a second time`;
  return `${count(again, 'token')} processed again in training: ${parts}.`;
}
