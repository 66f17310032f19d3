import { engineOf } from '../engines';
import type { Engine } from '../engines/engine';
import { FIELDS, isTopKOff, NEUTRAL, type SamplingField, sameValue, type Values, writeValue } from '../sampling/fields';
import type { Route } from '../sampling/launch';
import { STAGES, type Stage } from '../sampling/sampler';
import type { JsonObject } from '../support/json';
import { type Effective, liesWithin, writeInterval } from './effective';
import { readRequestValues, spellingOf, topKOffOn, whyDropped } from './request-values';

/** Fields as this kind of server spells them, leaving out any that it would ignore. */
export function spellValues(values: Values, engine: Engine, route: Route): JsonObject {
  const off = topKOffOn(engine, route);
  return Object.fromEntries(
    FIELDS.flatMap((field) => {
      const value = values[field];
      if (value === undefined || whyDropped(engine, route, field)) return [];
      return [[spellingOf(engine, field), field === 'top_k' && isTopKOff(value) ? off : value]];
    }),
  );
}

/** Values that can be written down. A length that only fills the context is no setting, and is left unset. */
export function knownValues({ fields }: Effective): Values {
  return Object.fromEntries(
    FIELDS.flatMap((field) => {
      const { value, source } = fields[field];
      return value === undefined || source === 'context_limit' ? [] : [[field, value]];
    }),
  );
}

/** A figure from the probe that can be pinned in place of a value that the server did not give. */
export interface Offer {
  field: Stage;
  value: number;
  /** What was measured, in words. */
  measured: string;
  /** False for a mere bound, and for a figure that goes against what the server reports. */
  recommended: boolean;
}

export function offeredEstimates({ fields }: Effective): Offer[] {
  return STAGES.flatMap((field) => {
    const { evidence, disputedBy } = fields[field];
    const estimate = evidence === 'inferred' ? fields[field] : disputedBy;
    if (!estimate) return [];
    const { low, high } = estimate;
    const middle = low === undefined || high === undefined ? undefined : Number(((low + high) / 2).toPrecision(3));
    const best = estimate.value ?? middle;
    const mayBeOff = field !== 'temperature' && liesWithin(field, NEUTRAL[field], estimate);
    const value = best ?? (mayBeOff ? NEUTRAL[field] : (low ?? high));
    if (value === undefined) return [];
    return {
      field,
      value: field === 'top_k' ? Math.round(value) : value,
      measured: writeInterval(estimate),
      recommended: best !== undefined && !disputedBy,
    };
  });
}

/** Pairs of stages for which the order changes which tokens survive. top_k and min_p both cut by rank, so they commute. */
const ORDER_MATTERS: [Stage, Stage][] = [
  ['temperature', 'top_p'],
  ['temperature', 'min_p'],
  ['top_k', 'top_p'],
  ['min_p', 'top_p'],
];

/** The pairs that two servers apply in opposite order, among the stages that these values switch on. */
function orderConflicts(values: Values, left: readonly Stage[], right: readonly Stage[]): [Stage, Stage][] {
  if (values.temperature === 0 || values.top_k === 1) return [];
  const isOn = (stage: Stage) => !sameValue(stage, values[stage] ?? NEUTRAL[stage], NEUTRAL[stage]);
  const comesFirst = (order: readonly Stage[], [a, b]: [Stage, Stage]) => order.indexOf(a) < order.indexOf(b);
  return ORDER_MATTERS.filter(
    (pair) =>
      pair.every((stage) => isOn(stage) && right.includes(stage)) && comesFirst(left, pair) !== comesFirst(right, pair),
  ).map(([a, b]) => (comesFirst(right, [a, b]) ? [a, b] : [b, a]));
}

export interface Pinned {
  fields: JsonObject;
  warnings: string[];
}

/** An explicit request that gives `target` the values of `source`, and the ways in which they will still differ. */
export function pinValues(source: Effective, target: Effective, estimates: Offer[] = []): Pinned {
  const engine = engineOf(target.engine, target.gateway);
  const values = knownValues(source);
  for (const field of STAGES) if (source.fields[field].evidence === 'inferred') values[field] = undefined;
  for (const { field, value } of estimates) values[field] = value;
  const fields = spellValues(values, engine, target.route);
  const kwargs = Object.entries(source.templateKwargs).map(([key, { value }]) => [key, value]);
  if (kwargs.length) fields.chat_template_kwargs = Object.fromEntries(kwargs);

  const warningFor = (field: SamplingField) => {
    const value = values[field];
    const own = target.fields[field].value;
    const dropped = target.fields[field].skipped
      ? `This server's samplers leave out ${field}`
      : whyDropped(engine, target.route, field);
    if (value === undefined)
      return source.fields[field].source !== 'context_limit' && `${field} is not known, so it stays unset.`;
    if (!dropped) return readRequestValues({ engine, route: target.route, request: fields }, field).refusal;
    return (
      !(own !== undefined && sameValue(field, own, value)) &&
      `${dropped}, so ${writeValue(field, value)} cannot be set.`
    );
  };
  const conflicts = source.order && target.order ? orderConflicts(values, source.order, target.order) : [];
  const warnings = [
    ...FIELDS.map(warningFor),
    ...conflicts.map(
      ([first, second]) =>
        `${engine.label} applies ${first} before ${second}, and the source does the opposite, so other tokens can survive.`,
    ),
    source !== target &&
      !(source.order && target.order) &&
      'The sampler order of one of the two servers is not known, and may differ.',
  ];
  return { fields, warnings: warnings.filter((warning) => typeof warning === 'string') };
}
