import * as z from 'zod/mini';
import { type Rule, SEVERITIES, type Severity, type Thresholds } from './rule';

const level = z.enum(['off', ...SEVERITIES]);

/** By rule: `"off"`, a severity for all its findings, or an object of `severity` and thresholds. */
export const checkSettingsSchema = z.record(
  z.string(),
  z.union([level, z.catchall(z.object({ severity: z.optional(level) }), z.number())], {
    error: '"off", "info", "warning", "error" or an object of thresholds',
  }),
);
export type CheckSettings = z.infer<typeof checkSettingsSchema>;

export function tuningOf(rule: Rule, settings: CheckSettings): { severity?: Severity | 'off'; thresholds: Thresholds } {
  const own = settings[rule.id];
  const { severity, ...changed } = typeof own === 'string' ? { severity: own } : (own ?? {});
  const defaults = Object.entries(rule.thresholds ?? {}).map(([name, { value }]) => [name, value]);
  return { severity, thresholds: { ...Object.fromEntries(defaults), ...changed } };
}
