import * as z from 'zod/mini';
import { fromUtf8, toUtf8 } from '../../support/bytes';
import { decodeNumbers, joinPath, wholeNumber } from '../../support/decode';
import { asArray, asNumber, asString, dig, isObject, tryParseJson } from '../../support/json';
import { at } from '../../support/lists';
import { ShapeError } from '../../support/shape-error';
import { graphOf, pathTo } from '../../trace/graph';
import { countSampled } from '../../trace/node';
import type { Trace } from '../../trace/trace';
import type { Importer } from '../importer';
import { Problems } from '../shared/problems';
import { COLUMN_KEYS } from '../verifiers/nodes';

const isUpdate = (record: unknown) =>
  asString(dig(record, 'trace_id')) !== undefined &&
  dig(record, 'offset') === undefined &&
  (Array.isArray(dig(record, 'branches')) ||
    (dig(record, 'info') !== undefined && dig(record, 'version') !== undefined));

/** What prime-rl learns of a trace after writing it. It has no row of its own. */
export const primeRlAnnotation: Importer = {
  id: 'prime-rl-annotation',
  recognises: isUpdate,
  read: (record) => ({ traces: [], skipped: [], belongsTo: { trace: String(dig(record, 'trace_id')) } }),
};

const FOLDED = ['advantages', 'trainerLogprobs', 'entropies'] as const;

/** Stands for `count` float32 values at a byte offset of a numbered file beside the update's own. */
const binarySchema = z.object({ bin: wholeNumber, offset: wholeNumber, count: wholeNumber });
const binaryName = (bin: number) => `${String(bin).padStart(5, '0')}.bin`;

/** The update with its binary values written out, so that it can be read without its folder. */
export async function withBinaryValues(
  record: Uint8Array,
  read: (name: string, start: number, end: number) => Promise<Uint8Array | undefined>,
): Promise<Uint8Array> {
  const update = tryParseJson(fromUtf8(record));
  const branches = asArray(dig(update, 'branches')).filter(isObject);
  for (const branch of branches) {
    for (const key of FOLDED.map((column) => COLUMN_KEYS[column])) {
      const { data } = binarySchema.safeParse(branch[key]);
      const bytes = data && (await read(binaryName(data.bin), data.offset, data.offset + 4 * data.count));
      if (data && bytes?.length === 4 * data.count) branch[key] = [...new Float32Array(Uint8Array.from(bytes).buffer)];
    }
  }
  return branches.length ? toUtf8(JSON.stringify(update)) : record;
}

function readValues(wire: unknown, path: string): Float64Array {
  const data = isObject(wire) && binarySchema.safeParse(wire).data;
  if (data) throw new ShapeError(path, `is kept in ${binaryName(data.bin)}, which is missing or too short`);
  return decodeNumbers(wire, path);
}

/** Lays a trace's updates over it in the order written. `info` is the trace's own, as stored. */
export function foldAnnotations(trace: Trace, info: unknown, related: unknown[]): Trace {
  if (!related.length && !info) return trace;
  const updates = related.filter((record) => isUpdate(record) && dig(record, 'trace_id') === trace.id);
  const latest = (...path: string[]) =>
    [info, ...updates.map((update) => dig(update, 'info'))]
      .map((each) => asNumber(dig(each, ...path)))
      .findLast((value) => value !== undefined);
  const shipped = latest('ship', 'step');
  const dispatched = latest('dispatch', 'step');
  const nodes = [...trace.nodes];
  const problems = new Problems();

  updates.forEach((update, position) => {
    asArray(dig(update, 'branches')).forEach((branch, step) => {
      const leaf = graphOf(trace).leaves[asNumber(dig(branch, 'index')) ?? -1];
      for (const column of leaf === undefined ? [] : FOLDED) {
        const path = joinPath('related', position, 'branches', step, COLUMN_KEYS[column]);
        const values =
          problems.optional(dig(branch, COLUMN_KEYS[column]), (wire) => readValues(wire, path)) ?? new Float64Array();
        for (const id of pathTo(trace, leaf ?? 0)) {
          const node = at(nodes, id);
          const start = at(graphOf(trace).starts, id);
          const own = values.slice(start, start + node.tokenIds.length);
          if (own.length < node.tokenIds.length) break;
          // A later branch has nulls over a node that it shares, and those must not erase its values.
          if (!countSampled(node) || own.some((value, offset) => node.mask?.[offset] && Number.isNaN(value))) continue;
          nodes[id] = {
            ...node,
            values: {
              ...node.values,
              [column]: own.map((value, offset) => (node.mask?.[offset] ? value : Number.NaN)),
            },
          };
        }
      }
    });
  });
  return {
    ...trace,
    nodes,
    advantage: latest('advantage'),
    metrics:
      shipped === undefined || dispatched === undefined
        ? trace.metrics
        : { ...trace.metrics, staleness: shipped - dispatched },
    problems: [...trace.problems, ...problems.found],
  };
}
