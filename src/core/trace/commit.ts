import { sameItems } from '../support/bytes';
import { at, groupBy, sum } from '../support/lists';
import { sameMessage, sameTools } from './message';
import type { Routing, TraceNode } from './node';
import { shiftGaps } from './reply';
import type { ModelCall, Trace } from './trace';
import { type CompletionTokens, type PromptTokens, type Turn, validateTurn } from './turn';

export interface Commit {
  trace: Trace;
  assistantNode: number;
}

/**
 * Adds a turn and returns the new trace; `trace` itself is never changed, so a refused turn leaves nothing behind.
 * Afterwards the tokens along the path to the assistant node are the prompt ids followed by the completion ids.
 * A caller that knows the turn's parent passes it as `after`; the turn's messages and prompt then start after that node.
 */
export function commitTurn(trace: Trace, turn: Turn, after?: number | null): Commit {
  validateTurn(turn);
  const reused = after === undefined ? (turn.reused ?? findReusablePath(trace, turn)) : [];
  const nodes = [...trace.nodes];
  let parent = after ?? reused.at(-1) ?? turn.continues ?? null;
  let position = 0;

  for (const nodeId of reused) {
    nodes[nodeId] = withCorrectedRouting(at(nodes, nodeId), turn, position);
    position += at(nodes, nodeId).tokenIds.length;
  }
  const append = (node: TraceNode) => {
    const routing = routingFor(turn, position, position + node.tokenIds.length);
    nodes.push({ ...node, parent, routing, timestamp: turn.call.end, tools: parent === null ? turn.tools : undefined });
    parent = nodes.length - 1;
    position += node.tokenIds.length;
  };
  for (let message = reused.length; message < turn.messages.length; message++) {
    // Only a span's end matters: template tokens between two messages go to the later one.
    const end = Math.max(position, turn.prompt?.spans?.[message]?.[1] ?? 0);
    append({ ...promptColumns(turn.prompt, position, end), message: at(turn.messages, message) });
  }
  append(assistantNode(turn, position));

  const assistant = nodes.length - 1;
  return {
    trace: {
      ...trace,
      nodes,
      calls: [...trace.calls, { ...turn.call, node: assistant }],
      tools: turn.tools.length ? turn.tools : trace.tools,
      model: trace.model ?? turn.call.model,
      mediaTokens: turn.mediaTokens ? { ...trace.mediaTokens, ...turn.mediaTokens } : trace.mediaTokens,
    },
    assistantNode: assistant,
  };
}

/** Records a call that produced no message. */
export function commitFailure(trace: Trace, call: ModelCall): Trace {
  return { ...trace, calls: [...trace.calls, call] };
}

/** Nodes up to which a trace is known to have one branch, so that a long session is not walked again for each call. */
const endsOfOneBranch = new WeakSet<TraceNode>();

function isOneBranch(nodes: readonly TraceNode[]): boolean {
  for (let node = nodes.length - 1; node >= 0 && !endsOfOneBranch.has(at(nodes, node)); node--)
    if ((at(nodes, node).parent ?? -1) !== node - 1) return false;
  const last = nodes.at(-1);
  if (last) endsOfOneBranch.add(last);
  return true;
}

/** Whether no node on the path to `end` has a newer sibling with the same message, which a commit would try first. */
export function isLatestPath({ nodes }: Trace, end: number): boolean {
  if (isOneBranch(nodes)) return true;
  // By a parent's number plus one, its child on the path plus one.
  const onPath = new Int32Array(nodes.length + 1);
  for (let node: number | null = end; node !== null; node = at(nodes, node).parent)
    onPath[(at(nodes, node).parent ?? -1) + 1] = node + 1;
  return nodes.every(({ parent, message, tools }, node) => {
    const sibling = (onPath[(parent ?? -1) + 1] ?? 0) - 1;
    if (sibling < 0 || sibling >= node) return true;
    const older = at(nodes, sibling);
    return !sameMessage(message, older.message) || (parent === null && tools && !sameTools(tools, older.tools));
  });
}

/** Existing nodes that hold the request's first messages and, where ids are known, exactly its first tokens. */
function findReusablePath(trace: Trace, { messages, tools, prompt, continues }: Turn): number[] {
  const path: number[] = [];
  const first = (continues ?? -1) + 1;
  const later = Array.from({ length: trace.nodes.length - first }, (_, step) => first + step);
  const children = groupBy(later, (node) => at(trace.nodes, node).parent);
  const equalChildren = (parent: number | null, message: number) =>
    (children.get(parent) ?? [])
      .filter((child) => {
        const node = at(trace.nodes, child);
        const toolsAgree = parent !== null || !node.tools || sameTools(node.tools, tools);
        return toolsAgree && sameMessage(node.message, at(messages, message));
      })
      .reverse();
  const lengthOf = (node: number) => at(trace.nodes, node).tokenIds.length;
  const holdsPromptAt = (node: number, position: number) =>
    !prompt || sameItems(at(trace.nodes, node).tokenIds, prompt.ids.subarray(position, position + lengthOf(node)));

  while (path.length < messages.length) {
    const [newest] = equalChildren(path.at(-1) ?? continues ?? null, path.length);
    if (newest === undefined) break;
    path.push(newest);
  }
  if (!prompt) return path;

  let position = 0;
  const firstMismatch = path.findIndex((node) => {
    const holds = holdsPromptAt(node, position);
    position += lengthOf(node);
    return !holds;
  });
  if (firstMismatch >= 0) path.length = firstMismatch;
  position = sum(path, lengthOf);

  // An older variant of the same message may still hold these tokens.
  while (path.length < messages.length) {
    const span = prompt.spans?.[path.length];
    const limit = prompt.spans?.slice(path.length + 1).find((later) => later)?.[0] ?? prompt.ids.length;
    const start = position;
    const [match] = equalChildren(path.at(-1) ?? continues ?? null, path.length)
      .filter((node) => (span ? start + lengthOf(node) === span[1] : start + lengthOf(node) <= limit))
      .filter((node) => holdsPromptAt(node, start))
      .sort((a, b) => lengthOf(b) - lengthOf(a));
    if (match === undefined) break;
    path.push(match);
    position += lengthOf(match);
  }
  return path;
}

function promptColumns(prompt: PromptTokens | undefined, start: number, end: number): Omit<TraceNode, 'message'> {
  return {
    parent: null,
    sampled: false,
    tokenIds: prompt?.ids.slice(start, end) ?? new Int32Array(),
    mask: new Uint8Array(end - start),
    isContent: prompt?.isContent?.slice(start, end),
    pieces: prompt?.pieces?.slice(start, end),
    values: {},
    provenance: {
      promptIds: prompt ? (prompt.idsAre ?? 'recorded') : 'unknown',
      spans: prompt?.spans ? (prompt.spansAre ?? 'recorded') : 'unknown',
    },
  };
}

/** The rest of the prompt, which is the generation prompt, and then the completion. */
function assistantNode(
  { prompt, completion, reply }: Pick<Turn, 'prompt' | 'completion' | 'reply'>,
  start: number,
): TraceNode {
  const lead = promptColumns(prompt, start, prompt?.ids.length ?? start);
  const leadLength = lead.tokenIds.length;
  const tokenIds = new Int32Array(leadLength + (completion?.ids.length ?? 0));
  tokenIds.set(lead.tokenIds);
  tokenIds.set(completion?.ids ?? [], leadLength);
  const inCompletion = new Uint8Array(tokenIds.length).fill(1, leadLength);
  const mask = inCompletion.slice();
  mask.set(completion?.mask ?? [], leadLength);
  const logprobs = completion?.logprobs && new Float64Array(tokenIds.length).fill(Number.NaN);
  logprobs?.set(completion?.logprobs ?? [], leadLength);
  const nothing = new Array<undefined>(leadLength).fill(undefined);
  return {
    ...lead,
    message: reply,
    sampled: true,
    tokenIds,
    mask,
    isContent: prompt?.isContent && inCompletion,
    values: logprobs ? { logprobs } : {},
    pieces: completion?.pieces ? (lead.pieces ?? nothing).concat(completion.pieces) : lead.pieces,
    alternatives: completion?.alternatives && [...nothing, ...completion.alternatives],
    samplingMask: completion?.samplingMask,
    weightVersions: completion?.weightVersions,
    recovered: completion?.recovered?.map((offset) => offset + leadLength),
    missing: shiftGaps(completion?.missing, leadLength),
  };
}

/** A reply with no prompt before it, for views that show replies side by side. */
export const replyNode = (completion: CompletionTokens) =>
  assistantNode({ completion, reply: { role: 'assistant', content: '' } }, 0);

/** A whole prompt as one node, for the same views. */
export const promptNode = ({ ids, pieces }: CompletionTokens): TraceNode => ({
  ...promptColumns({ ids }, 0, ids.length),
  pieces,
  message: { role: 'prompt', content: '' },
});

function routingFor({ routing }: Turn, start: number, end: number): Routing | undefined {
  if (!routing || start < routing.start || start === end || !routing.experts.length) return undefined;
  const { layers, topK } = routing;
  const width = layers * topK;
  const recorded = routing.experts.subarray((start - routing.start) * width, (end - routing.start) * width);
  const experts = new Uint16Array((end - start) * width);
  experts.set(recorded);
  const lastRowCopied = recorded.length < experts.length;
  if (lastRowCopied) experts.set(routing.experts.subarray(-width), recorded.length);
  return { experts, layers, topK, lastRowCopied };
}

/** A later prompt runs an earlier reply's final token through the model, which gives its true row. */
function withCorrectedRouting(node: TraceNode, turn: Turn, start: number): TraceNode {
  if (!node.routing?.lastRowCopied) return node;
  const end = start + node.tokenIds.length;
  const row = routingFor(turn, end - 1, end);
  if (!row || row.lastRowCopied || row.layers !== node.routing.layers || row.topK !== node.routing.topK) return node;
  const experts = node.routing.experts.slice();
  experts.set(row.experts, experts.length - row.experts.length);
  return { ...node, routing: { ...row, experts } };
}
