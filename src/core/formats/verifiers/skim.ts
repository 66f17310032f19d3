import { type findBytes, fromUtf8, toUtf8 } from '../../support/bytes';
import { dig, isObject, tryParseJson } from '../../support/json';
import type { TraceNode } from '../../trace/node';
import type { ImportedRecord, Importer } from '../importer';
import { importParsed } from '../json-record';
import { Problems } from '../shared/problems';
import { readParent } from './nodes';

// The endings of the keys whose arrays are skipped, so `logprobs"` also matches `trainer_logprobs`.
const SKIPPED_KEYS = ['token_ids"', '"mask"', 'is_content"', 'logprobs"', 'advantages"', 'entropies"', '"rl"'].map(
  toUtf8,
);
const OPEN = 0x5b;
const CLOSE = 0x5d;
const COLON = 0x3a;
const SPACE = 0x20;
/** The first byte of a number, true, false, null or NaN. */
const PLAIN_ITEM = new Set(toUtf8('0123456789-tfnN'));

/** A quote with no backslash before it ends a real key, so text that only quotes such JSON is never cut. */
function opensTokenArray(bytes: Uint8Array, open: number): boolean {
  const colon = bytes[open - 1] === SPACE ? open - 2 : open - 1;
  if (bytes[colon] !== COLON || !PLAIN_ITEM.has(bytes[open + 1] ?? 0)) return false;
  return SKIPPED_KEYS.some((key) => {
    for (let step = 1; step <= key.length; step++) if (bytes[colon - step] !== key[key.length - step]) return false;
    return true;
  });
}

type Find = typeof findBytes;

const MESSAGE = toUtf8('"message":');
const AFTER_MESSAGE = toUtf8('"sampled":');
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const COMMA = 0x2c;

/** The closing brace of the message that opens a node, where `sampled` comes next, as verifiers writes it. */
function endOfMessage(bytes: Uint8Array, open: number, find: Find): number {
  const key = (bytes[open - 1] === SPACE ? open - 1 : open) - MESSAGE.length;
  if (!MESSAGE.every((byte, step) => bytes[key + step] === byte)) return -1;
  const next = find(bytes, AFTER_MESSAGE, open);
  const comma = bytes[next - 1] === SPACE ? next - 2 : next - 1;
  return bytes[comma] === COMMA && bytes[comma - 1] === CLOSE_OBJECT ? comma - 1 : -1;
}

let scratch = new Uint8Array();

/** The record with its token arrays and messages emptied, which are nearly all of a run. Valid until the next call. */
function withoutBulk(bytes: Uint8Array, find: Find): Uint8Array {
  if (scratch.length < bytes.length) scratch = new Uint8Array(Math.max(2 ** 20, bytes.length));
  let from = 0;
  let length = 0;
  const keepUpTo = (end: number) => {
    // Most stretches are a few bytes, for which a view costs more than a loop.
    if (end - from > 128) scratch.set(bytes.subarray(from, end), length);
    else for (let step = from; step < end; step++) scratch[length + step - from] = bytes[step] ?? 0;
    length += end - from;
  };
  for (let position = 0; position < bytes.length; position++) {
    const byte = bytes[position];
    const close =
      byte === OPEN
        ? opensTokenArray(bytes, position)
          ? bytes.indexOf(CLOSE, position)
          : -1
        : byte === OPEN_OBJECT
          ? endOfMessage(bytes, position, find)
          : -1;
    if (close < 0) continue;
    keepUpTo(position + 1);
    from = close;
    position = close;
  }
  keepUpTo(bytes.length);
  return scratch.subarray(0, length);
}

const NO_MESSAGE = { role: 'user', content: '' } as const;
const NO_TOKENS = new Int32Array();

/** Takes the nodes out of a stored trace, so that the importer spends no time on them, and returns only their tree. */
function takeNodes(trace: unknown): TraceNode[] | undefined {
  if (!isObject(trace) || !Array.isArray(trace.nodes) || !Array.isArray(trace.calls)) return undefined;
  const nodes: unknown[] = trace.nodes;
  // Without `sampled`, only the mask tells a reply from a prompt.
  if (!nodes.every(isObject) || nodes.some((node) => typeof node.sampled !== 'boolean' || !node.message))
    return undefined;
  const { model, finish_reason } = trace.calls.findLast((call) => dig(call, 'error') === undefined) ?? {};
  Object.assign(trace, { nodes: [], tools: [], calls: [{ model, finish_reason }] });
  const problems = new Problems();
  return nodes.map((node, id) => ({
    message: NO_MESSAGE,
    tokenIds: NO_TOKENS,
    values: {},
    sampled: node.sampled === true,
    parent: readParent(nodes, id, '', problems),
  }));
}

/** Reads a record without its tokens and messages. Undefined if it has to be read in full. */
export function skimRecord(
  bytes: Uint8Array,
  fallbackId: string,
  find: Find,
  importers: Importer[],
): ImportedRecord | undefined {
  const record = tryParseJson(fromUtf8(withoutBulk(bytes, find)));
  const traces = dig(record, 'traces') ?? (dig(record, 'nodes') ? [record] : []);
  if (record === undefined || !Array.isArray(traces)) return undefined;
  const trees = traces.map(takeNodes);
  if (trees.includes(undefined)) return undefined;
  const imported = importParsed(record, fallbackId, [], importers);
  if (imported.skipped.length) return undefined;
  return { ...imported, traces: imported.traces.map((trace, slot) => ({ ...trace, nodes: trees[slot] ?? [] })) };
}
