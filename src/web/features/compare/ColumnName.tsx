import type { ColumnView } from './columns';

export const ColumnName = ({ view: { letter, name } }: { view: ColumnView }) => (
  <span className="row column-name">
    <b>{letter}</b>
    <span className="clip" title={name}>
      {name}
    </span>
  </span>
);
