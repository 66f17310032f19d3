import type { Feature, RunChanges } from '../../../../core/runs/changes/result';

/** A row of either list. Its figures are those before and after, or those at low and high advantage. */
export interface Entry extends Feature {
  /** Names it in the URL. */
  id: string;
  list: 'changed' | 'reinforced';
  from: number;
  to: number;
  onset: number | null;
}

/** The reward with a high reward and without one says nothing. */
export const isReward = ({ kind, feature }: Feature) => kind === 'metric' && feature === 'reward';

const idOf = (list: Entry['list'], { kind, feature }: Feature) => `${list}:${kind}:${feature}`;

export const changedIn = ({ changes }: RunChanges): Entry[] =>
  changes.rows.map((row) => ({ ...row, id: idOf('changed', row), list: 'changed', from: row.before, to: row.after }));

export const reinforcedIn = ({ reinforced }: RunChanges): Entry[] =>
  reinforced.rows.map((row) => ({
    ...row,
    id: idOf('reinforced', row),
    list: 'reinforced',
    from: row.low,
    to: row.high,
    onset: null,
  }));
