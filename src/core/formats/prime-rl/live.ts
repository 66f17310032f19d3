import { asArray, dig, isObject, type JsonObject, tryParseJson } from '../../support/json';
import { recordText } from '../../support/record-reader';
import type { ImportedRecord } from '../importer';
import { importParsed } from '../json-record';
import { verifiersEpisode } from '../verifiers/episode';

export const isLiveTrace = (opening: string) =>
  /^\ufeff?\{\s*("trace":\s*"[^"]*",\s*)?"(open|dispatch)":\s*\{/.test(opening);

const APPENDED = ['nodes', 'calls', 'errors', 'extra_usage', 'request_rewrites', 'response_rewrites'];

/** A rollout in progress: one line for each change to it. */
export function readLiveTrace(bytes: Uint8Array, fallbackId: string): ImportedRecord {
  const trace: JsonObject = { nodes: [], calls: [] };
  const skipped: string[] = [];
  let dispatch: unknown;
  let pending: unknown[] = [];
  for (const [position, line] of recordText(bytes).split('\n').entries()) {
    const change = tryParseJson(line);
    if (!isObject(change)) {
      if (line.trim())
        skipped.push(`line ${position + 1} of this live trace is not a JSON object, so it is shown up to there`);
      if (line.trim()) break;
      continue;
    }
    if (change.discard) return { traces: [], skipped: [] };
    dispatch ??= change.dispatch;
    for (const fields of [change.open, change.set])
      if (isObject(fields))
        for (const [key, value] of Object.entries(fields)) if (key !== '__proto__') trace[key] = value;
    for (const key of APPENDED) if (change[key]) trace[key] = [...asArray(trace[key]), ...asArray(change[key])];
    for (const [id, links] of Object.entries(isObject(change.links) ? change.links : {})) {
      const node = asArray(trace.nodes)[Number(id)];
      if (isObject(node)) node.semantic_parents = [...asArray(node.semantic_parents), ...asArray(links)];
    }
    if (change.nodes || change.pending) pending = asArray(change.pending);
  }
  const nodes = asArray(trace.nodes);
  const awaiting = pending.map((message, step) => ({
    message,
    sampled: false,
    parent: nodes.length + step ? nodes.length + step - 1 : null,
  }));
  const episode = {
    env: dig(dispatch, 'env'),
    group: { id: dig(dispatch, 'group') },
    run: { step: dig(dispatch, 'step') },
    traces: [
      {
        ...trace,
        ok: undefined,
        stop_condition: trace.stop_condition ?? 'in progress',
        nodes: [...nodes, ...awaiting],
      },
    ],
  };
  const imported = importParsed(episode, fallbackId, [], [verifiersEpisode]);
  return { ...imported, skipped: [...imported.skipped, ...skipped], rank: 0 };
}
