import type { ImportedRecord } from '../formats/importer';
import { importParsed } from '../formats/json-record';
import { VERIFIERS_IMPORTERS } from '../formats/verifiers/episode';
import { concatBytes, fromUtf8, toUtf8 } from '../support/bytes';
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
const [OPEN, CLOSE, COLON, SPACE] = [0x5b, 0x5d, 0x3a, 0x20];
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

let scratch = new Uint8Array();

/** The record with its token arrays emptied, which are five sixths of a run. Valid until the next call. */
function withoutTokenArrays(bytes: Uint8Array): Uint8Array {
  const kept: Uint8Array[] = [];
  let from = 0;
  for (let open = bytes.indexOf(OPEN); open >= 0; open = bytes.indexOf(OPEN, open + 1)) {
    const close = opensTokenArray(bytes, open) ? bytes.indexOf(CLOSE, open) : -1;
    if (close < 0) continue;
    kept.push(bytes.subarray(from, open + 1));
    [from, open] = [close, close];
  }
  kept.push(bytes.subarray(from));
  if (!scratch.length) scratch = new Uint8Array(4 * 2 ** 20);
  return concatBytes(kept, scratch);
}

/** Counts a trace's turns and forks, and empties it of all that the importer would spend time on. */
function lighten(trace: unknown): { turns: number; forks: number } | undefined {
  if (!isObject(trace) || !Array.isArray(trace.nodes) || !Array.isArray(trace.calls)) return undefined;
  const nodes = trace.nodes as (JsonObject | null)[];
  // Without `sampled`, only the mask tells a reply.
  if (nodes.some((node) => typeof node?.sampled !== 'boolean')) return undefined;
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
  { latin1 }: Platform,
): Scanned | undefined {
  const light = withoutTokenArrays(bytes);
  const scanned = scanText((latin1 ?? fromUtf8)(light), fallbackId, place);
  // Read as Latin-1, a name that is not ASCII comes out garbled.
  const garbled =
    latin1 &&
    scanned &&
    (scanned.rows.some(hasHighBytes) || /[\x80-\xff]/.test(JSON.stringify(scanned.belongsTo) ?? ''));
  return garbled ? scanText(fromUtf8(light), fallbackId, place) : scanned;
}
