import { at } from '../../../support/lists';
import { pathTo } from '../../../trace/graph';
import type { Tool } from '../../../trace/message';
import type { RuleInput } from '../../rule-input';

/** Every tool that the rollout is known to have offered. A later call may add some without starting a new root. */
export const offeredTools = ({ trace }: RuleInput): Tool[] => [
  ...trace.tools,
  ...trace.nodes.flatMap(({ tools }) => tools ?? []),
];

export const rootOf = ({ trace }: RuleInput, node: number) => at(trace.nodes, at(pathTo(trace, node), 0));

/** The calls in replies that are whole and that no other finding explains. */
export const parsedCalls = (input: RuleInput) =>
  input.replies.flatMap(({ id, node, call }) =>
    input.isSound(id) && call?.finishReason !== 'length' && !call?.error
      ? (node.message.toolCalls ?? []).map((toolCall) => ({ id, toolCall }))
      : [],
  );

export const lacksTools = (input: RuleInput) =>
  parsedCalls(input).length && !offeredTools(input).length ? 'the tools that were offered' : undefined;
