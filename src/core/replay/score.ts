import type { Score } from '../engines/token-routes/routes';
import { at, groupBy } from '../support/lists';
import { branchThrough, endOf, graphOf, pathTo } from '../trace/graph';
import { withIdsAdvice } from '../trace/missing-ids';
import { replyStart } from '../trace/reply';
import { Sequence } from '../trace/sequence';
import type { Trace } from '../trace/trace';
import { exactLength, idsBefore, lacksExactIds } from './exact-ids';
import type { ReplayOptions } from './job';
import { repliesOf } from './recorded-call';
import { ALTERNATIVES, roomAfter } from './server';
import { contextOf, type Replay, type Task, type TaskResult, whyNoIds } from './tasks';

/** The offsets [from, to) of one node. */
export interface NodeRange {
  node: number;
  from: number;
  to: number;
}

/** The tokens to score. Prompt tokens come free where one request scores a whole sequence; elsewhere only a range has them. */
export function rangesToScore(
  trace: Trace,
  { nodes, range }: Pick<ReplayOptions, 'nodes' | 'range'>,
  oneByOne: boolean,
): NodeRange[] {
  if (range && trace.nodes[range.node]) {
    return Array.from(new Sequence(trace, range.node).slices(range.start, range.end), ({ span, from, to }) => ({
      node: span.nodeId,
      from,
      to,
    }));
  }
  const replies = repliesOf(trace).filter((node) => nodes?.includes(node) ?? true);
  const withPrompt = new Set(
    oneByOne ? [] : replies.filter((reply) => idsBefore(trace, reply, 0)).flatMap((reply) => pathTo(trace, reply)),
  );
  return trace.nodes.flatMap((own, node) => {
    if (withPrompt.has(node) && (own.tokenIds.length || replies.includes(node)))
      return { node, from: 0, to: own.tokenIds.length };
    return replies.includes(node) ? { node, from: replyStart(own), to: own.tokenIds.length } : [];
  });
}

function resultOf({ trace }: Replay, { node, from }: NodeRange, scores: Score[], notes: string[]): TaskResult {
  const tokens = {
    ids: at(trace.nodes, node).tokenIds.slice(from, from + scores.length),
    logprobs: Float64Array.from(scores, ({ logprob }) => logprob),
    alternatives: scores.map(({ alternatives }) => alternatives),
    pieces: scores.map(({ bytes }) => bytes),
  };
  return { node, offset: from, sent: 'ids', tokens, notes };
}

/** Scores ranges that lie on one path, in order, with the one sequence that ends at the last. */
async function scorePath(replay: Replay, ranges: NodeRange[]): Promise<TaskResult[]> {
  const { server, trace } = replay;
  const last = at(ranges, ranges.length - 1);
  const end = Math.min(last.to, exactLength(at(trace.nodes, last.node)));
  if (end <= last.from)
    throw new Error(
      lacksExactIds(at(trace.nodes, last.node))
        ? "The server left tokens or ids out before these, so none can be scored. Fetch the reply's exact tokens first."
        : `${withIdsAdvice('No exact ids were recorded here, so there is nothing to score. Re-send the call instead, which sends its messages', trace, last.node)}.`,
    );
  const reason = server.engine.tokenRoutes?.score
    ? await whyNoIds(replay)
    : `${server.engine.label} has no route that scores given tokens`;
  if (reason)
    throw new Error(
      `It cannot be scored: ${reason}. Re-send the call instead, which compares logprobs for as long as the replies agree.`,
    );

  const { ids, notes } = await contextOf(replay, last.node, end);
  roomAfter(server, ids.length);
  // Counted back from the end, since a prompt that the server rendered is not in the graph.
  const { starts } = graphOf(trace);
  const positionOf = (node: number, offset: number) =>
    ids.length - (at(starts, last.node) + end) + at(starts, node) + offset;
  const start = positionOf(at(ranges, 0).node, at(ranges, 0).from);
  const scores =
    (await server.engine.tokenRoutes?.score?.({ ...server, ids, alternatives: ALTERNATIVES }, start)) ?? [];
  return ranges.map((range) =>
    resultOf(
      replay,
      range,
      scores.slice(positionOf(range.node, range.from) - start, positionOf(range.node, range.to) - start),
      notes,
    ),
  );
}

export function scoreTasks(replay: Replay): Task[] {
  const { server, trace, options } = replay;
  const oneByOne = server.engine.tokenRoutes?.scoresOneByOne === true;
  const fitsOneRequest = ({ node, to }: NodeRange) =>
    !oneByOne &&
    to > 0 &&
    idsBefore(trace, node, to) !== undefined &&
    endOf(trace, node) < (server.contextLength ?? Infinity);
  const groups = groupBy(rangesToScore(trace, options, oneByOne), (range) =>
    fitsOneRequest(range) ? branchThrough(trace, range.node) : range,
  );
  return [...groups.values()].map((ranges) => ({
    nodes: ranges.map(({ node }) => node),
    run: (server) => scorePath({ ...replay, server }, ranges),
  }));
}
