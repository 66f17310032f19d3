import { ByteWriter, ParquetWriter, type SchemaElement } from 'hyparquet-writer';
import { at } from '../support/lists';
import { withIdsAdvice } from '../trace/missing-ids';
import { describeMarks } from '../trace/notes';
import { hasTokens } from '../trace/trace';
import { whyInexact } from './exactness';
import type { Exporter } from './exporter';
import { type NodeInTrace, TOKEN_COLUMNS, type TokenCell, type TokenColumn } from './token-columns';

export const ROWS_PER_GROUP = 65_536;

const STORED_AS: Record<TokenColumn['type'], Partial<SchemaElement>> = {
  string: { type: 'BYTE_ARRAY', converted_type: 'UTF8' },
  bytes: { type: 'BYTE_ARRAY' },
  int32: { type: 'INT32' },
  double: { type: 'DOUBLE' },
  boolean: { type: 'BOOLEAN' },
};

const SCHEMA: SchemaElement[] = [
  { name: 'tokens', num_children: TOKEN_COLUMNS.length },
  ...TOKEN_COLUMNS.map(({ name, type }) => ({ name, repetition_type: 'OPTIONAL' as const, ...STORED_AS[type] })),
];

/** Bounds let a reader skip row groups. They stay in memory until the footer, so only likely filters have them. */
const WITH_BOUNDS = new Set(['trace', 'env', 'step', 'reward']);

export const exportParquet: Exporter = async function* (rollouts, { leaveOut }) {
  const table = new TokenTable();
  for await (const { trace, vocabulary, marks } of rollouts) {
    if (!hasTokens(trace)) {
      leaveOut(trace.id, withIdsAdvice('it has no tokens', trace));
      continue;
    }
    const shared = { trace, isExact: !whyInexact(trace), vocabulary, marks: marks && describeMarks(trace, marks) };
    for (const [nodeId, node] of trace.nodes.entries()) yield* table.add({ ...shared, nodeId, node });
  }
  yield* table.finish();
};

class TokenTable {
  private readonly bytes = new ByteWriter();
  private readonly file = new ParquetWriter({ writer: this.bytes, schema: SCHEMA, createdBy: 'tokenloupe' });
  private readonly cells = TOKEN_COLUMNS.map(() => new Array<TokenCell>(ROWS_PER_GROUP).fill(null));
  private rows = 0;

  /** Yields each row group that the node's tokens complete. */
  *add(source: NodeInTrace): Generator<Uint8Array> {
    const { length } = source.node.tokenIds;
    for (let from = 0; from < length; ) {
      const taken = Math.min(length - from, ROWS_PER_GROUP - this.rows);
      TOKEN_COLUMNS.forEach((column, position) => {
        const cells = at(this.cells, position);
        if ('ofNode' in column) cells.fill(column.ofNode(source) ?? null, this.rows, this.rows + taken);
        else for (let row = 0; row < taken; row++) cells[this.rows + row] = column.ofToken(source, from + row) ?? null;
      });
      from += taken;
      this.rows += taken;
      if (this.rows === ROWS_PER_GROUP) yield this.writeGroup();
    }
  }

  *finish(): Generator<Uint8Array> {
    if (this.rows) yield this.writeGroup();
    if (!this.file.num_rows) return;
    this.file.finish();
    yield this.takeBytes();
  }

  private writeGroup(): Uint8Array {
    const columnData = TOKEN_COLUMNS.map(({ name }, position) => ({
      name,
      data: at(this.cells, position).slice(0, this.rows),
      statistics: WITH_BOUNDS.has(name),
      offsetIndex: false,
    }));
    this.file.write({ columnData, rowGroupSize: ROWS_PER_GROUP });
    this.rows = 0;
    return this.takeBytes();
  }

  /** The writer counts its position in the file apart from `index`, so its buffer can be used again. */
  private takeBytes(): Uint8Array {
    const taken = this.bytes.getBytes().slice();
    this.bytes.index = 0;
    return taken;
  }
}
