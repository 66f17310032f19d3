import { finiteOrNull } from '../support/json';
import { memoised } from '../support/lists';
import { messageText } from '../trace/message';
import { countSampled, type Provenance, type TraceNode, type ValueColumn, valueAt } from '../trace/node';
import type { Trace } from '../trace/trace';

/** Fields that an importer drops or cuts when they are inconsistent, and that training depends on. */
const TRAINING_FIELD = /(^|\.)(parent|mask|loss_mask|token_ids|logprobs|advantages|loss_weights)\b/;

/** Why the ids and masks along the branches are not known to be what the model saw and sampled, if they are not. */
export function whyInexact(trace: Trace): string | undefined {
  const problem = trace.problems.find(({ path }) => TRAINING_FIELD.test(path) && !/(rewards|metrics)\./.test(path));
  if (problem) return `${problem.path} could not be read as written`;
  for (const [position, node] of trace.nodes.entries()) {
    const flaw = flawOf(node);
    if (flaw) return `node ${position} ${flaw}`;
  }
  return undefined;
}

function flawOf(node: TraceNode): string | undefined {
  const { tokenIds, mask, missing, sampled, provenance, message } = node;
  if (tokenIds.some((id) => id < 0)) return 'has tokens whose ids are unknown';
  if (missing?.count || missing?.gaps.length) return 'lacks tokens that the server never sent';
  if (tokenIds.length && !mask) return 'has no mask';
  // A reply was committed against its whole prompt, so its provenance speaks for the nodes above it.
  if (!sampled || !provenance) return undefined;
  if (provenance.promptIds === 'unknown') return 'is a reply whose prompt ids were not recorded';
  const saysSomething = messageText(message) || message.reasoning || message.toolCalls?.length;
  return saysSomething && !countSampled(node) ? 'is a reply whose ids were not recorded' : undefined;
}

/** The least sure origin of any reply's prompt ids. Derived ones are the server's own rendering, asked for apart. */
export const promptIdsOf = memoised(({ nodes }: Trace): Provenance | 'unknown' => {
  const origins = new Set(nodes.filter((node) => node.sampled).map((node) => node.provenance?.promptIds));
  return (['unknown', 'derived'] as const).find((origin) => origins.has(origin)) ?? 'recorded';
});

/** Null where a token has no value. Only in a logprob does -9999 mean that. */
export function exportedValue(node: TraceNode, column: ValueColumn, offset: number): number | null {
  return finiteOrNull(column === 'advantages' ? node.values.advantages?.[offset] : valueAt(node, column, offset));
}
