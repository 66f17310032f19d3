import { decodeFlags, decodeNumbers, ShapeError } from '../../support/decode';
import { count } from '../../support/words';
import { type Message, rawPrompt } from '../../trace/message';
import { countFlags, spreadOverSampled, type TraceNode, VALUE_COLUMNS } from '../../trace/node';
import { emptyTrace, type ModelCall, type Trace } from '../../trace/trace';
import { taskOfIds } from './episode';
import { type Fields, ofLength, type Read } from './fields';
import type { Problems } from './problems';
import { textNode } from './trace-builder';

/** A rollout as a trainer holds it: one row of ids, with arrays of the same length. */
export interface FlatSequence {
  ids: Int32Array;
  mask?: Uint8Array;
  values: TraceNode['values'];
  /** The version of the weights that sampled each token. */
  versions?: Float64Array | (number | string | null | undefined)[];
  lossWeights?: TraceNode['lossWeights'];
  alternatives?: TraceNode['alternatives'];
  /** From `fitMessages`. */
  messages?: Message[];
  /** Shared by every turn, but for the finish reason, which is the last turn's. */
  call?: ModelCall;
}

interface Run {
  start: number;
  end: number;
  sampled: boolean;
}

/** Stretches over which `valueAt` stays the same. */
function stretches(length: number, valueAt: (position: number) => unknown): { start: number; end: number }[] {
  const found = [];
  for (let start = 0, end = 1; end <= length; end++) {
    if (end < length && valueAt(end) === valueAt(start)) continue;
    found.push({ start, end });
    start = end;
  }
  return found;
}

const runsOf = ({ ids, mask }: Pick<FlatSequence, 'ids' | 'mask'>): Run[] =>
  stretches(ids.length, (position) => mask?.[position]).map((run) => ({ ...run, sampled: mask?.[run.start] === 1 }));

/** Reads one entry for each token, or for each masked token. */
function entriesOver<T extends { length: number }>(
  mask: Uint8Array | undefined,
  read: Read<T>,
  spread: (entries: T, mask: Uint8Array) => T,
): Read<T> {
  return (value, path) => {
    if (!mask) throw new ShapeError(path, 'cannot be placed without a usable mask');
    const entries = read(value, path);
    if (entries.length === mask.length) return entries;
    if (entries.length === countFlags(mask)) return spread(entries, mask);
    const expected = `${count(mask.length, 'token')}, of which the mask marks ${countFlags(mask)}`;
    throw new ShapeError(path, `has ${count(entries.length, 'entry', 'entries')} for ${expected}`);
  };
}

export const columnOver = (mask: Uint8Array | undefined) => entriesOver(mask, decodeNumbers, spreadOverSampled);

export const rowsOver = <T>(mask: Uint8Array | undefined, read: Read<(T | null | undefined)[]>) =>
  entriesOver(mask, read, (rows, flags) => {
    let next = 0;
    return Array.from(flags, (flag) => (flag ? rows[next++] : undefined));
  });

/** Reads the mask and the columns, given the key under which a format keeps each. */
export function readColumns(
  fields: Fields,
  ids: Int32Array,
  keys: { mask: string } & Partial<Record<(typeof VALUE_COLUMNS)[number], string>>,
): FlatSequence {
  const mask = fields.optional(keys.mask, ofLength(decodeFlags, ids.length, 'token'));
  const values: FlatSequence['values'] = {};
  for (const column of VALUE_COLUMNS) {
    const key = keys[column];
    const numbers = key && fields.optional(key, columnOver(mask));
    if (numbers) values[column] = numbers;
  }
  return { ids, mask, values };
}

export const countSampledRuns = (sequence: FlatSequence) => runsOf(sequence).filter((run) => run.sampled).length;

const isReply = ({ role }: Message) => role === 'assistant';

/** Messages are placed by pairing replies with sampled runs. Where that would be a guess, they are refused. */
export function fitMessages(messages: Message[], sequence: FlatSequence, path: string): Message[] {
  const replies = messages.filter(isReply).length;
  const runs = countSampledRuns(sequence);
  const onlyLastIsSampled = runs === 1 && sequence.mask?.at(-1) === 1 && messages.slice(-1).some(isReply);
  if (replies === 0 || replies === runs || onlyLastIsSampled) return messages;
  throw new ShapeError(path, `has ${count(replies, 'assistant message')} for ${count(runs, 'run')} of sampled tokens`);
}

/** The messages before each sampled run's reply, with that reply; and last, those that no reply follows. */
function splitAtReplies(messages: Message[], sampledRuns: number): { context: Message[]; reply?: Message }[] {
  let unsampledReplies = messages.filter(isReply).length - sampledRuns;
  const turns = [];
  let context: Message[] = [];
  for (const message of messages) {
    if (isReply(message) && unsampledReplies-- <= 0) {
      turns.push({ context, reply: message });
      context = [];
    } else context.push(message);
  }
  return [...turns, { context }];
}

function runNode(sequence: FlatSequence, run: Run, message: Message): TraceNode {
  const { ids, mask, values, versions, lossWeights, alternatives } = sequence;
  const { start, end, sampled } = run;
  // What a trainer writes outside the mask is filler, most often a logprob of 0.
  const own = (columns: Record<string, Float64Array>) =>
    Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, column.slice(start, end)]));
  const ownVersions = sampled ? versions?.slice(start, end) : undefined;
  return {
    parent: null,
    message,
    sampled,
    tokenIds: ids.slice(start, end),
    mask: mask?.slice(start, end),
    values: sampled ? own(values) : {},
    lossWeights: sampled && lossWeights ? own(lossWeights) : undefined,
    alternatives: sampled ? alternatives?.slice(start, end) : undefined,
    weightVersions:
      ownVersions &&
      stretches(end - start, (offset) => ownVersions[offset])
        .filter(({ start: first }) => ownVersions[first] != null)
        .map((range) => ({
          ...range,
          version: String(ownVersions[range.start]),
        })),
    provenance: { promptIds: 'recorded', spans: 'derived' },
  };
}

/** Cuts the sequence where its mask changes. Of several messages between two replies, the last holds all their tokens. */
export function flatTrace(id: string, sequence: FlatSequence, problems: Problems): Trace {
  const turns = splitAtReplies(sequence.messages ?? [], countSampledRuns(sequence));
  const nodes: TraceNode[] = [];
  const calls: ModelCall[] = [];
  const append = (node: TraceNode) => nodes.push({ ...node, parent: nodes.length ? nodes.length - 1 : null });
  const appendContext = () => {
    for (const message of turns[calls.length]?.context.splice(0) ?? []) {
      append({ ...textNode(message), provenance: { promptIds: 'recorded', spans: 'derived' } });
    }
  };
  for (const run of runsOf(sequence)) {
    const turn = turns[calls.length];
    const message = run.sampled
      ? (turn?.reply ?? { role: 'assistant', content: '' })
      : (turn?.context.pop() ?? rawPrompt(''));
    appendContext();
    append(runNode(sequence, run, message));
    if (run.sampled) calls.push({ ...sequence.call, finishReason: undefined, node: nodes.length - 1 });
  }
  appendContext();
  const lastCall = calls.at(-1);
  if (lastCall) lastCall.finishReason = sequence.call?.finishReason;
  return { ...emptyTrace(id), model: sequence.call?.model, nodes, calls, problems: problems.found };
}

/** Rollouts of one task have the same ids before their first sampled token. */
export function taskOfSequence({ ids, mask }: FlatSequence): string | undefined {
  const promptLength = mask?.indexOf(1) ?? 0;
  return promptLength > 0 ? taskOfIds(ids.subarray(0, promptLength)) : undefined;
}
