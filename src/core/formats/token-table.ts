import { decodeFlags, decodeNumbers, decodeTokenIds } from '../support/decode';
import { asArray, asNumber, asString, tryParseJson } from '../support/json';
import { at, groupBy } from '../support/lists';
import { ShapeError } from '../support/shape-error';
import { type TraceNode, UNKNOWN_ID } from '../trace/node';
import { emptyTrace } from '../trace/trace';
import type { Importer } from './importer';
import { splitOf } from './shared/episode';
import { Fields, hasArrays, numbersIn, only, type Read, rewardsOf } from './shared/fields';
import { Problems } from './shared/problems';

const NEEDED = ['node', 'parent', 'role', 'node_offset', 'branch_position', 'token_id'];
/** These are the same in every row of a trace. */
const SHARED = 'trace episode env task group_id step split agent model reward exact prompt_ids metrics'.split(' ');
const VALUES = {
  logprobs: 'logprob',
  advantages: 'advantage',
  referenceLogprobs: 'reference_logprob',
  trainerLogprobs: 'trainer_logprob',
  entropies: 'entropy',
};

/** Our own Parquet export, which has a row for each token. A trace's rows arrive as one record, with a list for each column. */
export const tokenTable: Importer = {
  id: 'token-table',
  spreadOverRows: { columns: ['trace', ...NEEDED], key: 'trace', shared: SHARED },
  recognises: (record) => hasArrays(record, ...NEEDED),
  read(record, fallbackId) {
    const fields = new Fields(record, '', new Problems());
    const nodes = readNodes(fields);
    const model = fields.text('model');
    if (fields.wire.exact === false)
      fields.problems.add('token_ids', 'were not known to be exact when they were exported.');
    return only({
      ...emptyTrace(fields.label('trace') ?? fallbackId),
      episode: {
        id: fields.label('episode'),
        env: fields.label('env'),
        task: fields.label('task'),
        group: fields.label('group_id'),
        step: fields.number('step'),
        split: splitOf(fields.text('split')),
        errors: [],
      },
      agent: fields.text('agent'),
      model,
      trainable: !hasArrays(record, 'branch') || asArray(fields.wire.branch).some((branch) => branch !== null),
      nodes,
      calls: nodes.flatMap(({ sampled }, node) => (sampled ? { node, model } : [])),
      rewards: rewardsOf(fields.number('reward')),
      metrics: numbersIn(tryParseJson(fields.text('metrics') ?? '')),
      problems: fields.problems.found,
    });
  },
};

/** A node that has been read, under the number that it had in the export. */
interface Placed {
  number: number;
  end: number;
}

/** A message without tokens has no rows, so its child hangs from the latest node that ends where the child starts. */
function parentAmong(placed: Placed[], parent: number | undefined, start: number | undefined): number | null {
  if (parent === undefined) return null;
  const found = placed.findLastIndex(({ number, end }) => number <= parent && end === start);
  if (found < 0 && start !== 0) throw new ShapeError('parent', `the rows of node ${parent} are missing or incomplete`);
  return found < 0 ? null : found;
}

function readNodes(fields: Fields): TraceNode[] {
  const numbers = decodeTokenIds(fields.wire.node, 'node');
  const promptIds = (['derived', 'unknown'] as const).find((origin) => origin === fields.wire.prompt_ids);
  const placed: Placed[] = [];
  return Array.from(
    groupBy(numbers.keys(), (row) => at(numbers, row)),
    ([number, rows]): TraceNode => {
      const cells = (key: string) => {
        const column = asArray(fields.wire[key]);
        return rows.map((row) => column[row] ?? null);
      };
      const known = <T>(key: string, read: Read<T>) => {
        const values = cells(key);
        return values.some((value) => value !== null) ? read(values, key) : undefined;
      };
      const first = (key: string) => asArray(fields.wire[key])[at(rows, 0)];
      if (cells('node_offset').some((offset, place) => offset !== place))
        throw new ShapeError(
          'node_offset',
          `the rows of node ${number} are incomplete or out of order; an export opens only with its traces' rows as written`,
        );
      const start = asNumber(first('branch_position'));
      const parent = parentAmong(placed, asNumber(first('parent')), start);
      placed.push({ number, end: (start ?? 0) + rows.length });
      const mask = known('sampled', decodeFlags);
      const columns = Object.entries(VALUES).map(([name, key]) => [name, known(key, decodeNumbers)]);
      return {
        parent,
        message: { role: asString(first('role')) ?? 'prompt', content: '' },
        sampled: mask?.includes(1) ?? false,
        tokenIds: decodeTokenIds(
          cells('token_id').map((id) => id ?? UNKNOWN_ID),
          'token_id',
        ),
        mask,
        isContent: known('is_content', decodeFlags),
        values: Object.fromEntries(columns.filter(([, column]) => column)),
        pieces: known('token_bytes', (list) =>
          asArray(list).map((bytes) => (Array.isArray(bytes) ? Uint8Array.from(bytes) : undefined)),
        ),
        provenance: promptIds && { promptIds },
      };
    },
  );
}
