import { count, integer } from '../support/words';

/** How an export stands. */
export interface ExportReport {
  selected: number;
  read: number;
  leftOut: number;
  /** The first few; `remarkCount` has them all. */
  remarks: string[];
  remarkCount: number;
  done: boolean;
  error?: string;
}

export const MOST_REMARKS = 100;

export const emptyReport = (): ExportReport => ({
  selected: 0,
  read: 0,
  leftOut: 0,
  remarks: [],
  remarkCount: 0,
  done: false,
});

export function describeExport({ selected, leftOut }: ExportReport): string {
  if (!leftOut) return `Exported ${count(selected, 'rollout')}.`;
  return `Exported ${integer(selected - leftOut)} of ${count(selected, 'rollout')}; ${integer(leftOut)} left out.`;
}
