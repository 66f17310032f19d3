import { at } from '../../../support/lists';
import { graphOf } from '../../../trace/graph';
import type { TraceNode } from '../../../trace/node';
import type { RuleInput } from '../../rule-input';

export type Reply = RuleInput['replies'][number];

/** A trainer's row is cut into nodes where its mask changes, so those cuts say nothing about the mask. */
export const isCutByMask = (node: TraceNode) => node.provenance?.spans === 'derived' && !node.isContent;

export const hasPromptIds = (node: TraceNode) => node.tokenIds.length > 0 && node.provenance?.promptIds !== 'unknown';

export const lacksMask = (input: RuleInput) =>
  input.lacksIds ?? (input.trace.nodes.some(({ mask }) => mask?.length) ? undefined : 'a loss mask');

/** Where the server's own counts put a reply's first sampled token, if those counts add up to the recorded ids. */
export function sampledStartByUsage({ trace }: RuleInput, { id, node, call }: Reply): number | undefined {
  const { promptTokens, completionTokens, countedFromIds } = call?.usage ?? {};
  if (!promptTokens || !completionTokens || countedFromIds || node.missing || !hasPromptIds(node)) return undefined;
  const start = promptTokens - at(graphOf(trace).starts, id);
  return start >= 0 && start + completionTokens === node.tokenIds.length ? start : undefined;
}

/** A token by its offset in a node, where a negative offset reaches back along the path. */
export function tokenAt({ trace }: RuleInput, id: number, offset: number): [node: TraceNode, offset: number] {
  let node = at(trace.nodes, id);
  let own = offset;
  while (own < 0 && node.parent !== null) {
    node = at(trace.nodes, node.parent);
    own += node.tokenIds.length;
  }
  return [node, own];
}
