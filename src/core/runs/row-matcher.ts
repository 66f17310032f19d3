import { STAND_IN } from '../formats/layouts';
import { at } from '../support/lists';
import { RowState, type RowTable } from './table';

const REPEAT_SUFFIX = /~\d+$/;

/** Gives a row to each rollout that a scan finds. A rollout that had one keeps it, even if it has moved to another file. */
export class RowMatcher {
  /** Rows whose records may have changed. They stay listed until the scan ends, and go if it has not found them again. */
  readonly unconfirmed = new Set<number>();
  /** By the id as written, the rows of its repeats that can be used again, the earliest last. */
  private readonly freeRepeats = new Map<string, number[]>();

  /** `rereadFrom` gives, for each file that has changed or gone, the offset from which its rows are in doubt. */
  constructor(
    private readonly table: RowTable,
    rereadFrom: Map<number, number>,
  ) {
    if (!rereadFrom.size) return;
    const files = table.column('file');
    const starts = table.column('start');
    for (let row = table.length - 1; row >= 0; row--) {
      if (table.isPresent(row)) {
        if (!((starts[row] ?? 0) >= (rereadFrom.get(files[row] ?? -1) ?? Infinity))) continue;
        this.unconfirmed.add(row);
      }
      const id = at(table.ids, row);
      const written = id.replace(REPEAT_SUFFIX, '');
      if (written === id) continue;
      const rows = this.freeRepeats.get(written) ?? [];
      rows.push(row);
      this.freeRepeats.set(written, rows);
    }
  }

  /** A repeated id gets the suffix `~N`. Of ranked copies only the highest has a row, so the others give undefined. */
  rowFor(id: string, rank: number | undefined): number | undefined {
    const { table } = this;
    const row = table.rowOf(id);
    if (row === undefined) return table.add(id);
    if (this.take(row)) return row;
    const otherRank = table.number('rank', row);
    if (rank === STAND_IN) return undefined;
    if (otherRank === STAND_IN) return row;
    if (rank !== undefined && !Number.isNaN(otherRank)) return rank >= otherRank ? row : undefined;
    const free = this.freeRepeats.get(id)?.pop();
    return free !== undefined && this.take(free) ? free : table.add(`${id}~${table.length + 1}`);
  }

  removeUnconfirmed(): void {
    for (const row of this.unconfirmed) this.table.setState(row, RowState.removed);
    this.unconfirmed.clear();
  }

  private take(row: number): boolean {
    return this.unconfirmed.delete(row) || !this.table.isPresent(row);
  }
}
