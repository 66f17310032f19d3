import { at, lastAtMost, sum } from '../support/lists';
import { messageText } from '../trace/message';
import type { TraceNode } from '../trace/node';
import { replyStart } from '../trace/reply';
import type { ModelCall, Trace } from '../trace/trace';

export interface Segment {
  kind: 'model' | 'tool' | 'wait';
  start: number;
  end: number;
}

/** When each part of a trace came to be, in seconds from its first call. */
export interface Timeline {
  /** By node. */
  appears: number[];
  /** By node, when each sampled token arrived; for a reply without tokens, each word. */
  steps: Float64Array[];
  segments: Segment[];
  length: number;
  /** The least exact of its calls: recorded frame times, tokens spread evenly over a recorded call, or no times at all. */
  pacing: 'frames' | 'calls' | 'invented';
}

const INVENTED_TOKENS_PER_SECOND = 40;
const INVENTED_WAIT = 0.5;
/** Keeps tokens of one frame apart, so that each can be stepped to. */
const TICK = 1e-7;

const wordsOf = (node: TraceNode) => messageText(node.message).match(/\s*\S+/g) ?? [];
const countSteps = (node: TraceNode) => node.tokenIds.length - replyStart(node) || Math.max(1, wordsOf(node).length);

/** Seconds into the call at which each token arrived, if the frames account for exactly these tokens. */
function frameTimes({ exchange }: ModelCall, node: TraceNode): number[] | undefined {
  const frames = exchange?.streamed ? exchange.frames.filter(({ output }) => output) : [];
  if (!frames.length || frames.some((frame) => frame.at === undefined)) return undefined;
  const times = frames.flatMap((frame) => Array<number>(frame.output).fill((frame.at ?? 0) / 1000));
  const steps = countSteps(node);
  if (times.length === steps) return times;
  // Words are not what was streamed, so they share the frames out.
  return replyStart(node) < node.tokenIds.length
    ? undefined
    : Array.from({ length: steps }, (_, step) => at(times, Math.ceil(((step + 1) * times.length) / steps) - 1));
}

export function timelineOf(trace: Trace): Timeline {
  const calls = new Map(trace.calls.map((call) => [call.node, call]));
  const origin = trace.calls.reduce((earliest, { start = Infinity }) => Math.min(earliest, start), Infinity);
  const timeline: Timeline = { appears: [], steps: [], segments: [], length: 0, pacing: 'frames' };
  const finished: number[] = [];
  let unscheduled: number[] = [];

  const schedule = (nodes: number[], start: number) => {
    for (const id of nodes) {
      const { parent } = at(trace.nodes, id);
      // Clocks of different machines can put a call before the reply that it follows.
      timeline.appears[id] = finished[id] = Math.max(start, parent === null ? 0 : at(finished, parent));
      timeline.steps[id] = new Float64Array();
    }
  };

  trace.nodes.forEach((node, id) => {
    unscheduled.push(id);
    if (!node.sampled) return;
    const call = calls.get(id) ?? {};
    const timed = call.start !== undefined && call.end !== undefined;
    schedule(unscheduled, timed ? (call.start ?? 0) - origin : timeline.length + (timeline.length ? INVENTED_WAIT : 0));
    const start = at(timeline.appears, id);
    const count = countSteps(node);
    const taken = timed ? Math.max(0, (call.end ?? 0) - (call.start ?? 0)) : count / INVENTED_TOKENS_PER_SECOND;
    const frames = frameTimes(call, node);
    if (!timed) timeline.pacing = 'invented';
    else if (!frames && timeline.pacing === 'frames') timeline.pacing = 'calls';
    const steps = Float64Array.from(
      { length: count },
      (_, step) => start + (frames?.[step] ?? (taken * (step + 1)) / count) + TICK * (step + 1),
    );
    const end = at(steps, count - 1);
    const afterTool = unscheduled.some((each) => at(trace.nodes, each).message.role === 'tool');
    if (start > timeline.length)
      timeline.segments.push({ kind: afterTool ? 'tool' : 'wait', start: timeline.length, end: start });
    timeline.segments.push({ kind: 'model', start, end });
    timeline.steps[id] = steps;
    finished[id] = end;
    timeline.length = Math.max(timeline.length, end);
    unscheduled = [];
  });
  schedule(unscheduled, timeline.length);
  return timeline;
}

export const timeIn = ({ segments }: Timeline, kind: Segment['kind']) =>
  sum(segments, (each) => (each.kind === kind ? each.end - each.start : 0));

/** The moment of the next or previous token, or of a turn's start or end. */
export function stepFrom(
  { appears, steps, length }: Timeline,
  time: number,
  unit: 'token' | 'turn',
  direction: 1 | -1,
): number {
  const nearby = steps.flatMap((own, node) => {
    const last = lastAtMost(own, time);
    return [at(appears, node), ...(unit === 'turn' ? own.subarray(-1) : own.subarray(Math.max(0, last - 1), last + 2))];
  });
  const beyond = nearby.filter((moment) => (moment - time) * direction > 0);
  return beyond.reduce((best, moment) => ((moment - best) * direction < 0 ? moment : best), direction > 0 ? length : 0);
}

function cutShort(node: TraceNode, arrived: number, of: number): TraceNode {
  const length = Math.min(node.tokenIds.length, replyStart(node) + arrived);
  const words = wordsOf(node);
  return {
    ...node,
    message: { role: node.message.role, content: words.slice(0, Math.floor((words.length * arrived) / of)).join('') },
    tokenIds: node.tokenIds.subarray(0, length),
    mask: node.mask?.subarray(0, length),
    missing: undefined,
  };
}

/** The trace as it stood at `time`, and the node that grew last. Nodes are numbered anew where calls overlapped. */
export function traceAt(trace: Trace, { appears, steps }: Timeline, time: number): { trace: Trace; newest: number } {
  const renumbered = new Map<number | null | undefined, number>();
  const whole = new Set<number | undefined>();
  const nodes: TraceNode[] = [];
  let newest = { node: 0, time: -1 };
  trace.nodes.forEach((node, id) => {
    if (at(appears, id) > time) return;
    const own = at(steps, id);
    const arrived = lastAtMost(own, time) + 1;
    const grew = own[arrived - 1] ?? at(appears, id);
    if (grew >= newest.time) newest = { node: nodes.length, time: grew };
    if (arrived === own.length) whole.add(id);
    renumbered.set(id, nodes.length);
    const shown = arrived < own.length ? cutShort(node, arrived, own.length) : node;
    nodes.push(
      nodes.length === id ? shown : { ...shown, parent: renumbered.get(node.parent) ?? null, links: undefined },
    );
  });
  const calls = trace.calls
    .filter(({ node }) => whole.has(node))
    .map((call) => ({ ...call, node: renumbered.get(call.node) }));
  return { trace: { ...trace, nodes, calls, problems: [] }, newest: newest.node };
}
