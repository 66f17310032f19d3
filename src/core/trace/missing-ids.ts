import { countSampled, type TraceNode, UNKNOWN_ID } from './node';
import { callOf, type Trace } from './trace';

const lacksIds = (node: TraceNode) =>
  node.sampled &&
  (node.provenance?.promptIds === 'unknown' ||
    node.missing !== undefined ||
    node.tokenIds.includes(UNKNOWN_ID) ||
    !node.tokenIds.length ||
    (node.provenance !== undefined && !countSampled(node)));

/** How to get the ids that a reply lacks, or else those of the first reply that lacks some. Undefined if none does. */
export function adviseOnIds(trace: Trace, reply?: number): string | undefined {
  const own = trace.nodes[reply ?? -1];
  const node = reply !== undefined && own && lacksIds(own) ? reply : trace.nodes.findIndex(lacksIds);
  if (node < 0) return undefined;
  const call = callOf(trace, node);
  if (call?.idsAdvice || call?.exchange) return call.idsAdvice;
  return 'This file was saved without them. Have the program that wrote it save token ids, or run the rollouts through the proxy with --capture tokens.';
}

/** `sentence`, which has no full stop, and the advice if there is any. */
export function withIdsAdvice(sentence: string, trace: Trace, reply?: number): string {
  const advice = adviseOnIds(trace, reply);
  return advice ? `${sentence}. ${advice.replace(/\.$/, '')}` : sentence;
}
