import type { CompareColumn, Comparison, Setup } from '../../../core/compare/comparison';
import { setIn } from '../../../core/support/json';
import type { SetField } from '../../components/request/editing';
import { useComparison } from './store';

export function changeComparison(change: (comparison: Comparison) => Partial<Comparison>): void {
  useComparison.setState(({ comparison }) => ({
    comparison: { ...comparison, ...change(comparison) },
    replaced: undefined,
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
  changeComparison(({ setup, outcomes: { [id]: _outcome, ...outcomes }, probes: { [id]: _probe, ...probes } }) => ({
    setup: { ...setup, columns: setup.columns.filter((column) => column.id !== id) },
    outcomes,
    probes,
  }));
}

export const setInConversation: SetField = (path, value) =>
  changeComparison(({ setup }) => ({ setup: setIn(setup, ['conversation', ...path], value) }));

export const fieldSetterOf =
  (id: string): SetField =>
  (path, value) =>
    changeColumn(id, ({ fields }) => ({ fields: setIn(fields, path, value) }));
