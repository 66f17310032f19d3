import { withTerm } from '../../../../core/runs/filter';
import { requiredParts, termsIn } from '../../../../core/runs/filter-syntax';
import type { RunSteps } from '../../../../core/runs/run-source';

/** The first and last step, both included. */
export type StepRange = [first: number, last: number];

/** The charts go on outside the brush's range, so that it can be moved. They follow any other filter. */
export const withoutRange = (filter: string, axis: RunSteps['axis']) =>
  rangeIn(filter, axis) ? withTerm(filter, axis, undefined) : filter;

/** What `withoutRange` takes away. */
export const rangeTerms = (filter: string, axis: RunSteps['axis']) =>
  (rangeIn(filter, axis) ? (requiredParts(filter) ?? []) : [])
    .filter((part) => termsIn(part).every(({ name }) => name === axis))
    .map(({ text }) => text)
    .join(' ');

export function withRange(
  filter: string,
  { axis, width }: Pick<RunSteps, 'axis' | 'width'>,
  range: StepRange | undefined,
): string {
  if (!range) return withTerm(filter, axis, undefined);
  return withTerm(filter, axis, `${axis}:${range[0]}..${axis === 'order' ? range[1] + width - 1 : range[1]}`);
}

/** The stretch of the axis that a filter keeps, however it was written. An open end is infinite. */
export function rangeIn(filter: string, axis: RunSteps['axis']): StepRange | undefined {
  let first = -Infinity;
  let last = Infinity;
  for (const part of requiredParts(filter) ?? []) {
    if (part.kind !== 'term' || part.name !== axis || part.operator === '!=' || part.values.length > 1) continue;
    const { operator, values } = part;
    const [from = '', to = from] = values[0]?.text.split('..') ?? [];
    if (from && !operator.startsWith('<')) first = Math.max(first, Number(from) + Number(operator === '>'));
    if (to && !operator.startsWith('>')) last = Math.min(last, Number(to) - Number(operator === '<'));
  }
  return first <= last && (Number.isFinite(first) || Number.isFinite(last)) ? [first, last] : undefined;
}
