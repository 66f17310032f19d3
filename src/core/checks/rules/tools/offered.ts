import { at } from '../../../support/lists';
import { childrenOf, pathTo } from '../../../trace/graph';
import type { Tool } from '../../../trace/message';
import type { Input } from '../../not-checked';
import type { RuleInput } from '../../rule-input';

/** Every tool that the rollout is known to have offered. A later call may add some without starting a new root. */
export const offeredTools = ({ trace }: RuleInput): Tool[] => [
  ...trace.tools,
  ...trace.nodes.flatMap(({ tools }) => tools ?? []),
];

/** The tools in the prompt of a node's branch, if that is known. A rollout's own list may be another agent's. */
export const toolsAt = ({ trace }: RuleInput, node: number): Tool[] | undefined =>
  at(trace.nodes, at(pathTo(trace, node), 0)).tools ?? (childrenOf(trace, null).length === 1 ? trace.tools : undefined);

/** The calls in replies that are whole and that no other finding explains. */
export const parsedCalls = (input: RuleInput) =>
  input.replies.flatMap(({ id, node, call }) =>
    input.isSound(id) && call?.finishReason !== 'length' && !call?.error
      ? (node.message.toolCalls ?? []).map((toolCall) => ({ id, toolCall }))
      : [],
  );

export function lacksTools(input: RuleInput): Input | undefined {
  const calls = parsedCalls(input);
  return !calls.length || calls.some(({ id }) => toolsAt(input, id)?.length)
    ? undefined
    : 'the tools that were offered';
}
