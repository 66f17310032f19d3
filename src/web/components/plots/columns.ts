import type { TokenRange } from '../../../core/text/sequence-text';
import type { Sequence } from '../../../core/trace/sequence';
import { MISSING, type Scale } from '../tokens/scales';

export interface Point {
  position: number;
  value: number;
}

/** The tokens that one bar stands for. It keeps both extremes, so that a single spike shows at any length. */
export interface Column extends TokenRange {
  /** Absent where no token has a value. */
  values?: { low: Point; high: Point; mean: number };
  /** The first token that should have a value and has none. */
  missingAt?: number;
}

/** One column for each token, or `most` columns if there are more tokens than that. */
export function columnsOf(sequence: Sequence, scale: Scale, range: TokenRange, most: number): Column[] {
  const tokens = range.end - range.start;
  const length = Math.min(tokens, Math.max(1, Math.floor(most)));
  const edge = (column: number) => range.start + Math.floor((column * tokens) / length);
  return Array.from({ length }, (_, each) => {
    const column: Column = { start: edge(each), end: edge(each + 1) };
    let low: Point | undefined;
    let high: Point | undefined;
    let total = 0;
    let counted = 0;
    for (const { span, from, to } of sequence.slices(column.start, column.end))
      for (let offset = from; offset < to; offset++) {
        const position = span.start + offset;
        const value = scale.valueAt(span, offset);
        if (value === undefined) {
          if (scale.binAt(span, offset) === MISSING) column.missingAt ??= position;
          continue;
        }
        if (!low || value < low.value) low = { position, value };
        if (!high || value > high.value) high = { position, value };
        if (!Number.isFinite(value)) continue;
        total += value;
        counted++;
      }
    if (low && high) column.values = { low, high, mean: total / Math.max(1, counted) };
    return column;
  });
}

/** The token that a column is picked for: the one furthest from zero, or else one that lacks its value. */
export function tokenOf({ start, values, missingAt }: Column): number {
  if (!values) return missingAt ?? start;
  return (-values.low.value > values.high.value ? values.low : values.high).position;
}

/** Zero and every finite value. A range under `smallest` is not magnified, since it may be only rounding. */
export function extentOf(columns: Column[], smallest: number): [low: number, high: number] {
  const ends = columns.flatMap(({ values }) => (values ? [values.low.value, values.high.value] : []));
  const reach = (sign: number) =>
    ends.reduce(
      (most, end) => (sign * end > 0 ? Math.max(most, smallest, end * sign < Infinity ? end * sign : 0) : most),
      0,
    );
  const [below, above] = [reach(-1), reach(1)];
  return below ? [-below, above] : [0, above || smallest];
}
