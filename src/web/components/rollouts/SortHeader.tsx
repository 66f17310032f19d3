// biome-ignore-all lint/a11y/useSemanticElements: a virtualised grid cannot be a table element
// biome-ignore-all lint/a11y/useFocusableInteractive: its button takes the focus

import { ArrowDown, ArrowUp } from 'lucide-react';
import { explained, type TermName } from '../../ui/terms';

interface SortHeaderProps {
  column: { label: string; title?: string; term?: TermName; isText?: boolean; isUnsorted?: boolean };
  /** Undefined unless the rows are sorted by this column. */
  descending: boolean | undefined;
  onSort(descending: boolean): void;
}

export function SortHeader({
  column: { label, title, term, isText, isUnsorted },
  descending,
  onSort,
}: SortHeaderProps) {
  if (isUnsorted)
    return (
      <div role="columnheader" className="clip muted" style={{ paddingInline: 8 }} title={title}>
        {label}
      </div>
    );
  const Arrow = descending ? ArrowDown : ArrowUp;
  const sorted = descending !== undefined;
  return (
    <div role="columnheader" aria-sort={sorted ? (descending ? 'descending' : 'ascending') : undefined}>
      <button
        type="button"
        className={isText ? 'text' : undefined}
        {...explained(term, title)}
        onClick={() => onSort(descending === false)}
      >
        {sorted && <Arrow aria-hidden />}
        <span className="clip">{label}</span>
      </button>
    </div>
  );
}
