import type { IndexStore } from './index-store';
import { Arrangement, TableView } from './queries';
import type { Readings } from './readings';
import { RunFindings } from './run-findings';
import type { RowOrder } from './run-source';
import { REST_FACTOR } from './watch';

const ARRANGEMENTS_KEPT = 4;

interface Kept<T> {
  value: T;
  revision: number;
  staleAt: number;
}

/** What queries work out from a table, kept until its rows change. While they keep changing, what was costly is kept a little longer. */
export class QueryCache {
  private cachedView?: TableView;
  private arrangements: (Kept<Arrangement> & { key: string })[] = [];
  private found?: Kept<RunFindings>;

  constructor(
    private readonly store: IndexStore,
    private readonly readings: Readings,
    private readonly isChanging: () => boolean,
  ) {}

  view(): TableView {
    const { table } = this.store;
    if (this.cachedView?.revision !== table.revision)
      this.cachedView = new TableView(table, () => this.findings(), this.readings);
    return this.cachedView;
  }

  findings(): RunFindings {
    const { table, platform } = this.store;
    if (!this.found || !this.isFresh(this.found))
      this.found = this.keep(() => new RunFindings(table, platform.checker?.settings ?? {}));
    return this.found.value;
  }

  arrange(order: RowOrder): Arrangement {
    const key = JSON.stringify([order.column, order.descending, order.grouped, order.filter, this.readings.revision]);
    const kept = this.arrangements.find((each) => each.key === key && this.isFresh(each));
    if (kept) return kept.value;
    const made = { key, ...this.keep(() => new Arrangement(this.view(), order)) };
    this.arrangements = [made, ...this.arrangements.filter((each) => each.key !== key)].slice(0, ARRANGEMENTS_KEPT);
    return made.value;
  }

  private isFresh({ revision, staleAt }: Kept<unknown>): boolean {
    return revision === this.store.table.revision || (this.isChanging() && performance.now() < staleAt);
  }

  private keep<T>(make: () => T): Kept<T> {
    const start = performance.now();
    const value = make();
    const cost = performance.now() - start;
    return { value, revision: this.store.table.revision, staleAt: cost > 50 ? start + REST_FACTOR * cost : 0 };
  }
}
