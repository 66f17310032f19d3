import type { ColumnView } from './column-view';

export const ColumnName = ({ view: { letter, name } }: { view: Pick<ColumnView, 'letter' | 'name'> }) => (
  <span className="row column-name">
    <b>{letter}</b>
    <span className="clip" title={name}>
      {name}
    </span>
  </span>
);
