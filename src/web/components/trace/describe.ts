import { trainingBranches, whyUntrained } from '../../../core/trace/graph';
import { countSampled, type TraceNode } from '../../../core/trace/node';
import type { Trace } from '../../../core/trace/trace';

export function roleLabel({ message }: TraceNode): string {
  return message.role === 'tool' && message.name ? `tool: ${message.name}` : message.role;
}

export type Training = 'trained' | 'elsewhere' | 'untrained';

/** What becomes of a node's sampled tokens when `branch` is turned into a training sample. */
export function trainingOf(trace: Trace, nodeId: number, branch: number): Training {
  const owner = trainingBranches(trace)[nodeId];
  return owner === undefined ? 'untrained' : owner === branch ? 'trained' : 'elsewhere';
}

export function describeTraining(trace: Trace, nodeId: number, branch: number): string {
  const training = trainingOf(trace, nodeId, branch);
  if (training === 'trained') return 'trained';
  if (training === 'elsewhere') return `trained once, in branch ${trainingBranches(trace)[nodeId]}`;
  return `not trained: ${whyUntrained(trace) ?? 'the agent rejected this summary'}`;
}

/** An assistant message that was rendered into a prompt, rather than sampled. */
export const isRenderedReply = (node: TraceNode) =>
  node.message.role === 'assistant' && !node.sampled && !countSampled(node);
