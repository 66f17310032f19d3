import type { Engine } from '../engines/engine';
import { protocolOf } from '../protocols';
import { carriesField } from '../protocols/protocol';
import { OTHER_NAMES, type SamplingField } from '../sampling/fields';
import type { Route } from '../sampling/launch';
import type { Range } from '../sampling/rules';
import { describeValue, type JsonObject } from '../support/json';
import type { Candidate } from './effective';

export const spellingOf = (engine: Engine, field: SamplingField) => engine.spellings?.[field] ?? field;

export const topKOffOn = ({ sampling }: Engine, route: Route) => sampling.onRoute?.[route]?.topKOff ?? sampling.topKOff;

/** The request keys that the server takes this field from, strongest first. */
function namesRead(engine: Engine, route: Route, field: SamplingField): string[] {
  if (field !== 'max_tokens') return [spellingOf(engine, field)];
  const own =
    protocolOf(route).lengthFields?.filter((name) => !engine.sampling.ignoredLengthNames?.includes(name)) ?? [];
  return [...(engine.sampling.lengthNames ?? []), ...own, field];
}

/** Why this server ignores a field of the request, whatever its value. */
export function whyDropped(engine: Engine, route: Route, field: SamplingField): string | undefined {
  const protocol = protocolOf(route);
  if (!carriesField(protocol, field)) return `${protocol.label} has no ${field}`;
  const drops = engine.sampling.onRoute?.[route]?.drops ?? engine.sampling.drops;
  return drops?.includes(field) ? `${engine.label} drops ${field}` : undefined;
}

/** The part of the range that a refused value misses, as the rest of a sentence about its field. */
function describeRange(value: number, { min, above, max, not }: Range): string {
  if (value === not) return `cannot be ${value}`;
  const parts = [
    min !== undefined && `at least ${min}`,
    above !== undefined && `above ${above}`,
    max !== undefined && `at most ${max}`,
  ];
  return `must be ${parts.filter(Boolean).join(' and ')}, but is ${value}`;
}

const inRange = (value: number, { min = -Infinity, above = -Infinity, max = Infinity, not }: Range = {}) =>
  value >= min && value > above && value <= max && value !== not;

const isWhole = (field: SamplingField) => field === 'top_k' || field === 'max_tokens';

export interface RequestValues {
  /** Strongest first, with those that the server ignores marked. */
  candidates: Candidate[];
  /** Why the server answers 400. */
  refusal?: string;
}

/** What a request says of one field, as this server reads it. `added` are the keys that the proxy filled in. */
export function readRequestValues(
  { engine, route, request, added = [] }: { engine: Engine; route: Route; request: JsonObject; added?: string[] },
  field: SamplingField,
): RequestValues {
  const { sampling: rules, label } = engine;
  const read = namesRead(engine, route, field);
  const found: RequestValues = { candidates: [] };
  for (const name of new Set([...read, field, ...(OTHER_NAMES[field] ?? [])])) {
    const value = request[name];
    if (value === null && read.includes(name) && rules.refusesNull?.[route]?.includes(field)) {
      found.refusal ??= `${label} refuses null for ${name}; leave the field out instead.`;
    }
    if (value == null) continue;
    const fits = typeof value === 'number' && (!isWhole(field) || Number.isInteger(value) || rules.ignoresWrongTypes);
    const kind = isWhole(field) ? 'a whole number' : 'a number';
    let ignored =
      whyDropped(engine, route, field) ??
      (read.includes(name) ? undefined : `${label} reads ${read.at(-1)}, not ${name}`);
    if (!ignored && !fits) {
      ignored = `it is not ${kind}`;
      if (!rules.ignoresWrongTypes) found.refusal ??= `${name} must be ${kind}, not ${describeValue(value)}.`;
    } else if (!ignored && typeof value === 'number') {
      const range = rules.onRoute?.[route]?.ranges?.[field] ?? rules.ranges?.[field];
      const hint = field === 'top_k' ? ` Send ${topKOffOn(engine, route)} to turn it off.` : '';
      if (range && !inRange(value, range))
        found.refusal ??= `On ${label}, ${name} ${describeRange(value, range)}.${hint}`;
      if (value === 0 && rules.zeroIsUnset?.includes(field)) ignored = `${label} takes 0 as unset`;
      if (value < 0 && field === 'max_tokens') ignored = 'a negative length is no limit';
    }
    found.candidates.push({ source: added.includes(name) ? 'proxy_default' : 'request', value, ignored });
  }
  return found;
}
