import type { ImportedRecord } from '../formats/importer';
import { importParsed } from '../formats/json-record';
import { VERIFIERS_IMPORTERS } from '../formats/verifiers/episode';
import { findBytes, fromUtf8, toUtf8 } from '../support/bytes';
import { dig, isObject, type JsonObject, tryParseJson } from '../support/json';
import { at } from '../support/lists';
import { summarise, type TraceSummary } from '../trace/summary';
import type { Trace } from '../trace/trace';
import type { Platform } from './platform';

/** A record's rows. `measured` is false where its token arrays were not read. */
export interface Scanned extends Pick<ImportedRecord, 'skipped' | 'belongsTo' | 'rank'> {
  rows: { summary: TraceSummary; trace: Trace }[];
  traceless: boolean;
  measured: boolean;
}

export function scannedFrom(
  { traces, emptyEpisode, ...rest }: ImportedRecord,
  place: (trace: Trace) => Trace,
): Scanned {
  const rows = (emptyEpisode ? [emptyEpisode] : traces)
    .map(place)
    .map((trace) => ({ trace, summary: summarise(trace) }));
  return { ...rest, rows, traceless: emptyEpisode !== undefined, measured: true };
}

// Each ends `logprobs`, `mask` and so on as a whole key, or as the end of a longer one such as `trainer_logprobs`.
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

/** Counts a trace's turns and forks, and empties it of all that the importer would spend time on. */
function lighten(trace: unknown): { turns: number; forks: number } | undefined {
  if (!isObject(trace) || !Array.isArray(trace.nodes) || !Array.isArray(trace.calls)) return undefined;
  const nodes = trace.nodes as (JsonObject | null)[];
  // Without `sampled`, only the mask tells a reply.
  if (nodes.some((node) => typeof node?.sampled !== 'boolean' || !node.message)) return undefined;
  const parents = new Set(
    nodes.flatMap((node, id) =>
      Number.isInteger(node?.parent) && Number(node?.parent) >= 0 && Number(node?.parent) < id ? node?.parent : [],
    ),
  );
  const { model, finish_reason } = trace.calls.findLast((call) => dig(call, 'error') === undefined) ?? {};
  Object.assign(trace, { nodes: [], tools: [], calls: [{ model, finish_reason }] });
  return { turns: nodes.filter((node) => node?.sampled).length, forks: Math.max(0, nodes.length - parents.size - 1) };
}

const hasHighBytes = ({ summary: { id, task, env, group, agent, outcome, metrics }, trace }: Scanned['rows'][number]) =>
  /[\x80-\xff]/.test(
    [id, task, env, group, agent, outcome, trace.model, trace.rendererModel, ...Object.keys(metrics)].join(),
  );

function scanText(text: string, fallbackId: string, place: (trace: Trace) => Trace): Scanned | undefined {
  const record = tryParseJson(text);
  const traces = dig(record, 'traces') ?? (dig(record, 'nodes') ? [record] : []);
  const counts = Array.isArray(traces) ? traces.map(lighten) : [undefined];
  if (record === undefined || counts.includes(undefined)) return undefined;
  const scanned = scannedFrom(importParsed(record, fallbackId, [], VERIFIERS_IMPORTERS), place);
  if (scanned.skipped.length) return undefined;
  counts.forEach(
    (own, slot) => void Object.assign(at(scanned.rows, slot).summary, own, { tokens: null, sampled: null }),
  );
  return { ...scanned, measured: scanned.traceless };
}

/** The rows of a verifiers record without reading its tokens, or undefined if it must be read whole. */
export function quickScan(
  bytes: Uint8Array,
  fallbackId: string,
  place: (trace: Trace) => Trace,
  { latin1, find = findBytes }: Platform,
): Scanned | undefined {
  const light = withoutBulk(bytes, find);
  const scanned = scanText((latin1 ?? fromUtf8)(light), fallbackId, place);
  // Read as Latin-1, a name that is not ASCII comes out garbled.
  const garbled =
    latin1 &&
    scanned &&
    (scanned.rows.some(hasHighBytes) || /[\x80-\xff]/.test(JSON.stringify(scanned.belongsTo) ?? ''));
  return garbled ? scanText(fromUtf8(light), fallbackId, place) : scanned;
}
