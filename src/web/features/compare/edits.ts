import {
  type CompareColumn,
  type Comparison,
  letterOf,
  MAX_COLUMNS,
  type Setup,
} from '../../../core/compare/comparison';
import { setIn } from '../../../core/support/json';
import type { SetField } from '../../components/request/editing';
import { undoEdits, useComparison, withoutUnfinished } from './store';

export function changeComparison(change: (comparison: Comparison) => Partial<Comparison>): void {
  useComparison.setState(({ comparison }) => ({
    comparison: { ...comparison, ...change(comparison) },
  }));
}

export const changeSetup = (change: Partial<Setup>) =>
  changeComparison(({ setup }) => ({ setup: { ...setup, ...change } }));

export function changeColumn(id: string, change: (column: CompareColumn) => Partial<CompareColumn>): void {
  changeComparison(({ setup }) => ({
    setup: {
      ...setup,
      columns: setup.columns.map((column) => (column.id === id ? { ...column, ...change(column) } : column)),
    },
  }));
}

export function removeColumn(id: string): void {
  const {
    setup,
    outcomes: { [id]: outcome, ...outcomes },
    probes: { [id]: probe, ...probes },
  } = useComparison.getState().comparison;
  const position = setup.columns.findIndex((each) => each.id === id);
  const column = setup.columns[position];
  if (!column) return;
  changeComparison(() => ({ setup: { ...setup, columns: setup.columns.toSpliced(position, 1) }, outcomes, probes }));
  undoEdits.offer(`Removed column ${letterOf(position)}.`, () =>
    changeComparison((now) => {
      if (now.setup.columns.length >= MAX_COLUMNS) throw new Error(`There are ${MAX_COLUMNS} columns already.`);
      return {
        setup: { ...now.setup, columns: now.setup.columns.toSpliced(position, 0, column) },
        outcomes: { ...now.outcomes, ...(outcome && { [id]: withoutUnfinished(outcome) }) },
        probes: { ...now.probes, ...(probe && { [id]: probe }) },
      };
    }),
  );
}

/** Points a column at another server. Its model's name, launch settings and probe belonged to the old one. */
export function changeServer(before: CompareColumn, change: Partial<CompareColumn>): void {
  const { id, upstream, engine, route, launch, usesModelFile, fields } = before;
  const { [id]: probe, ...probes } = useComparison.getState().comparison.probes;
  changeColumn(id, (own) => ({ ...change, fields: setIn(own.fields, ['model'], undefined), launch: {} }));
  changeComparison(() => ({ probes }));
  const cleared = [
    fields.model && 'model name',
    Object.keys(launch).length && 'launch settings',
    probe && 'probe',
  ].filter(Boolean);
  if (!cleared.length) return;
  undoEdits.offer(`The server changed, so these were cleared: ${cleared.join(', ')}.`, () => {
    changeColumn(id, (own) => ({
      upstream,
      engine,
      route,
      launch,
      usesModelFile,
      fields: setIn(own.fields, ['model'], fields.model),
    }));
    changeComparison((now) => ({ probes: { ...now.probes, ...(probe && { [id]: probe }) } }));
  });
}

export const setInConversation: SetField = (path, value) =>
  changeComparison(({ setup }) => ({ setup: setIn(setup, ['conversation', ...path], value) }));

export const fieldSetterOf =
  (id: string): SetField =>
  (path, value) =>
    changeColumn(id, ({ fields }) => ({ fields: setIn(fields, path, value) }));
