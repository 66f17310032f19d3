import * as z from 'zod/mini';
import { ENGINE_IDS } from '../engines';
import type { Estimate, ProbeResult } from '../probe/result';
import { FIELDS, type SamplingField, sameValue, writeValue } from '../sampling/fields';
import { ROUTES } from '../sampling/launch';
import { SOURCES, type Source } from '../sampling/rules';
import { STAGES } from '../sampling/sampler';
import { canonicalJson } from '../support/json';

const candidateSchema = z.object({
  source: z.enum(SOURCES),
  /** Absent where the layer's content is not known. */
  value: z.optional(z.unknown()),
  /** Why it did not count, if not simply because a higher layer had a value. */
  ignored: z.optional(z.string()),
});

const figure = z.optional(z.number());

const resolvedSchema = z.object({
  /** Absent if it is not known, or is only known to be the room left in the context. */
  value: z.optional(z.number()),
  /** The ends of a measured interval. */
  low: z.optional(z.number()),
  high: z.optional(z.number()),
  source: z.enum(SOURCES),
  /** The value is what this layer would give, but a layer that cannot be seen may hold the same. */
  sourceIsGuess: z.optional(z.boolean()),
  evidence: z.enum(['sent', 'reported', 'predicted', 'inferred', 'unknown']),
  asked: z.optional(z.unknown()),
  beaten: z.array(candidateSchema),
  note: z.optional(z.string()),
  /** The server does not run this field's sampler, so no value of it has any effect. */
  skipped: z.optional(z.boolean()),
  /** What a probe measured, where that rules out the reported value. */
  disputedBy: z.optional(z.object({ low: figure, high: figure, value: figure })),
});

export const effectiveSchema = z.object({
  engine: z.enum(ENGINE_IDS),
  gateway: z.optional(z.literal('smg')),
  route: z.enum(ROUTES),
  fields: z.record(z.enum(FIELDS), resolvedSchema),
  templateKwargs: z.record(z.string(), z.object({ value: z.unknown(), source: z.string() })),
  /** The field for which the server is expected to answer 400. */
  rejected: z.optional(z.object({ field: z.string(), reason: z.string() })),
  order: z.optional(z.array(z.enum(STAGES))),
  notes: z.array(z.string()),
});

export type Candidate = z.infer<typeof candidateSchema>;
export type Resolved = z.infer<typeof resolvedSchema>;
/** What a server samples one request with, and how that is known. */
export type Effective = z.infer<typeof effectiveSchema>;

export const isFromCaller = (source: Source) => source === 'request' || source === 'proxy_default';

const SOURCE_NAMES: Record<string, string> = {
  request: 'request',
  proxy_default: 'proxy default',
  server_override: 'server override',
  server_config_path: "server's config folder",
  server_flag: 'launch flag',
  server_preferred: 'preferred params',
  model_config: 'model file',
  builtin: 'built-in',
  context_limit: 'context limit',
  server: 'server default',
  agent_config: 'proxy default',
  session: 'session',
  request_nested: 'request, in extra_body',
  request_flat: 'request',
} satisfies Record<Source, string> & Record<string, string>;

export const sourceName = (source: string) => SOURCE_NAMES[source] ?? source;

export const writeSource = ({ source, sourceIsGuess }: Resolved) =>
  `${sourceIsGuess ? 'likely ' : ''}${sourceName(source)}`;

export function writeInterval({ low, high }: Pick<Estimate, 'low' | 'high'>): string {
  if (low === undefined) return high === undefined ? 'cannot tell' : `≤ ${high}`;
  return high === undefined ? `≥ ${low}` : low === high ? String(low) : `${low} to ${high}`;
}

export function writeResolved(field: SamplingField, resolved: Resolved): string {
  if (resolved.evidence === 'inferred') return writeInterval(resolved);
  if (resolved.skipped) return 'off';
  if (resolved.value !== undefined) return writeValue(field, resolved.value);
  return resolved.source === 'context_limit' ? 'until full' : 'unknown';
}

export function liesWithin(
  field: SamplingField,
  value: number,
  { low = -Infinity, high = Infinity }: Partial<Estimate>,
) {
  const amount = field === 'top_k' && value <= 0 ? Infinity : value;
  return amount >= low - 1e-6 && amount <= high + 1e-6;
}

function withEstimate(field: SamplingField, resolved: Resolved, estimate: Estimate): Resolved {
  const { low, high, value, method } = estimate;
  if (isFromCaller(resolved.source)) return resolved;
  if (low === undefined && high === undefined) return { ...resolved, note: `The probe cannot tell. ${method}` };
  const agrees = resolved.value !== undefined && liesWithin(field, resolved.value, estimate);
  const measured = `The probe ${agrees ? 'agrees' : 'disagrees'}: ${writeInterval(estimate)}. ${method}`;
  if (agrees) return { ...resolved, note: measured };
  if (resolved.evidence === 'reported') return { ...resolved, note: measured, disputedBy: { low, high, value } };
  const refuted =
    resolved.value === undefined ? [] : [{ ...resolved, ignored: 'predicted, but not what was measured' }];
  const beaten = [
    ...refuted.map(({ source, value: own, ignored }) => ({ source, value: own, ignored })),
    ...resolved.beaten,
  ];
  return {
    ...resolved,
    value,
    low,
    high,
    source: 'server',
    sourceIsGuess: undefined,
    evidence: 'inferred',
    note: method,
    beaten,
  };
}

/** A measurement replaces what was unknown or wrongly predicted. A reported value stays, and is marked if it is ruled out. */
export function withProbe(effective: Effective, probe: ProbeResult | undefined): Effective {
  if (!probe) return effective;
  const measured = STAGES.map((field) => [field, withEstimate(field, effective.fields[field], probe.fields[field])]);
  return { ...effective, fields: { ...effective.fields, ...Object.fromEntries(measured) } };
}

function couldBeEqual(field: SamplingField, left: Resolved, right: Resolved): boolean {
  // Two contexts of different sizes are the same setting: no limit was asked for.
  if (left.source === 'context_limit' && right.source === 'context_limit') return true;
  const [a, b] = left.evidence === 'inferred' ? [right, left] : [left, right];
  if (a.evidence === 'inferred')
    return (a.low ?? -Infinity) <= (b.high ?? Infinity) && (b.low ?? -Infinity) <= (a.high ?? Infinity);
  if (a.value === undefined) return false;
  if (b.evidence === 'inferred') return liesWithin(field, a.value, b);
  return b.value !== undefined && sameValue(field, a.value, b.value);
}

export interface ComparedRow {
  /** A sampling field, or else a template kwarg. */
  name: string;
  field?: SamplingField;
  /** `unsure` means that nothing known differs, but some value is not known or is in dispute. */
  verdict: 'differs' | 'unsure' | 'same';
}

const VERDICT_ORDER = ['differs', 'unsure', 'same'];

/** One row for each field and template kwarg, with the differences first. A column that gave no answer is undefined. */
export function compareEffective(asked: (Effective | undefined)[]): ComparedRow[] {
  const columns = asked.filter((column) => column !== undefined);
  const fields = FIELDS.map((field): ComparedRow => {
    const known = columns.map(({ fields: own }) => own[field]).filter(({ evidence }) => evidence !== 'unknown');
    const differs = known.some((left) => known.some((right) => !couldBeEqual(field, left, right)));
    const exact =
      known.length === asked.length && known.every(({ low, high, disputedBy }) => low === high && !disputedBy);
    return { name: field, field, verdict: differs ? 'differs' : exact ? 'same' : 'unsure' };
  });
  const kwargs = [...new Set(columns.flatMap(({ templateKwargs }) => Object.keys(templateKwargs)))].map(
    (name): ComparedRow => {
      const values = new Set(columns.map(({ templateKwargs }) => canonicalJson(templateKwargs[name]?.value)));
      return { name, verdict: values.size > 1 ? 'differs' : columns.length === asked.length ? 'same' : 'unsure' };
    },
  );
  return [...fields, ...kwargs].sort((a, b) => VERDICT_ORDER.indexOf(a.verdict) - VERDICT_ORDER.indexOf(b.verdict));
}

/** The last values of a server that no longer answers can show a difference, but never agreement. */
export const compareColumns = (columns: { effective?: Effective; problem?: string }[]) =>
  compareEffective(columns.flatMap(({ effective, problem }) => (problem ? [effective, undefined] : [effective])));

/** What one server's values were, for each that it no longer has: "temperature 0.6". */
export function formerValues(before: Effective, now: Effective): string[] {
  return FIELDS.flatMap((field) => {
    const [old, current] = [before, now].map(({ fields }) => writeResolved(field, fields[field]));
    const isKnown = [before, now].every(({ fields }) => fields[field].evidence !== 'unknown');
    return isKnown && old !== current ? `${field} ${old}` : [];
  });
}
