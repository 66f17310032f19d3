import { columnOf, isDeferred } from '../../support/column';
import { decodeFlags, decodeNumbers, decodeTokenIds } from '../../support/decode';
import { asArray } from '../../support/json';
import { memoised } from '../../support/lists';
import { ShapeError } from '../../support/shape-error';
import { count } from '../../support/words';
import { type Message, rawPrompt } from '../../trace/message';
import { countFlags, spreadOverSampled, type TraceNode, VALUE_COLUMNS } from '../../trace/node';
import { emptyTrace, type ModelCall, type Trace } from '../../trace/trace';
import { taskOfIds } from './episode';
import { type Fields, ofLength, type Read } from './fields';
import type { Problems } from './problems';
import { outlineNode, textNode } from './trace-builder';

/** A rollout as a trainer holds it: one row of ids, with arrays of the same length. */
export interface FlatSequence {
  /** In an outline, only those before the first sampled token. */
  ids: Int32Array;
  isOutline?: boolean;
  mask?: Uint8Array;
  values: TraceNode['values'];
  /** The version of the weights that sampled each token. */
  versions?: Float64Array | (number | string | null | undefined)[];
  lossWeights?: TraceNode['lossWeights'];
  alternatives?: TraceNode['alternatives'];
  /** From `fitMessages`. */
  messages?: Message[];
  /** Shared by every turn, but for the finish reason, which is the last turn's. */
  call?: Pick<ModelCall, 'model' | 'sampling' | 'finishReason'>;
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

const runsOfMask = memoised((mask: Uint8Array): Run[] => {
  const runs = [];
  for (let start = 0; start < mask.length; ) {
    const sampled = mask[start] === 1;
    const change = mask.indexOf(sampled ? 0 : 1, start);
    const end = change < 0 ? mask.length : change;
    runs.push({ start, end, sampled });
    start = end;
  }
  return runs;
});

const runsOf = ({ ids, mask }: FlatSequence) => runsOfMask(mask ?? new Uint8Array(ids.length));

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

/** Reads the ids under `key`, and the mask that `readMask` gives for their number. An outline needs only the prompt's ids. */
export function readIdsAndMask(
  fields: Fields,
  key: string,
  readMask: (length: number) => Uint8Array | undefined,
): FlatSequence {
  const wire = fields.wire[key];
  const whole = isDeferred(wire) ? undefined : decodeTokenIds(wire, fields.pathOf(key));
  const mask = readMask((whole ?? asArray(wire)).length);
  const prompt = whole || !mask ? undefined : columnOf(wire)?.firstIntegers(Math.max(0, mask.indexOf(1)));
  return { ids: whole ?? prompt ?? decodeTokenIds(wire, fields.pathOf(key)), isOutline: !whole, mask, values: {} };
}

/** Reads the ids, the mask and the columns, given the key under which a format keeps each. */
export function readColumns(
  fields: Fields,
  keys: { ids: string; mask: string } & Partial<Record<(typeof VALUE_COLUMNS)[number], string>>,
): FlatSequence {
  const sequence = readIdsAndMask(fields, keys.ids, (length) =>
    fields.optional(keys.mask, ofLength(decodeFlags, length, 'token')),
  );
  for (const column of sequence.isOutline ? [] : VALUE_COLUMNS) {
    const key = keys[column];
    const numbers = key && fields.optional(key, columnOver(sequence.mask));
    if (numbers) sequence.values[column] = numbers;
  }
  return sequence;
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
  if (sequence.isOutline) return outlineNode(message, sampled);
  // What a trainer writes outside the mask is filler, most often a logprob of 0.
  const own = (columns: Record<string, Float64Array>) =>
    Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, column.subarray(start, end)]));
  const ownVersions = sampled ? versions?.slice(start, end) : undefined;
  return {
    parent: null,
    message,
    sampled,
    tokenIds: ids.subarray(start, end),
    mask: mask?.subarray(start, end),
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
  const { model, sampling, finishReason } = sequence.call ?? {};
  const append = (node: TraceNode) => {
    node.parent = nodes.length ? nodes.length - 1 : null;
    nodes.push(node);
  };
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
    if (run.sampled) calls.push({ model, sampling, finishReason: undefined, node: nodes.length - 1 });
  }
  appendContext();
  const lastCall = calls.at(-1);
  if (lastCall) lastCall.finishReason = finishReason;
  return { ...emptyTrace(id), model, nodes, calls, problems: problems.found };
}

/** Rollouts of one task have the same ids before their first sampled token. */
export function taskOfSequence({ ids, mask }: FlatSequence): string | undefined {
  const promptLength = mask?.indexOf(1) ?? 0;
  return promptLength > 0 ? taskOfIds(ids.subarray(0, promptLength)) : undefined;
}
