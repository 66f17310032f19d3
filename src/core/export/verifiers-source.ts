import { protectIntegers } from '../support/big-integers';
import { asArray, dig, isObject, type JsonObject, tryParseJson } from '../support/json';
import { recordText } from '../support/record-reader';
import type { Rollout } from './exporter';

/** A trace as verifiers wrote it, for the fields that our model does not keep. */
export interface Source {
  episode?: JsonObject;
  trace?: JsonObject;
  /** Whole numbers too large for JavaScript were turned into marked strings. */
  hasMarkedIntegers?: boolean;
}

/** A run tells apart traces of one id by adding `~2`, `~3` and so on. */
export const idAsWritten = (id: string) => id.replace(/~\d+$/, '');

/** Gives a reader that parses a record once for all of its traces. */
export function sourceReader(): (rollout: Rollout) => Source {
  let last: { location: string; value: unknown; hasMarkedIntegers: boolean } | undefined;
  return ({ trace, record }) => {
    if (!record) return {};
    const location = `${record.line} ${record.bytes.length} ${record.file}`;
    if (last?.location !== location || record.slot === 0) {
      const [text = ''] = recordText(record.bytes).split('\n', 1);
      const exact = /[:,[ -]\d{16}/.test(text) ? protectIntegers(text) : text;
      last = { location, value: tryParseJson(exact), hasMarkedIntegers: exact.length !== text.length };
    }
    const { value, hasMarkedIntegers } = last;
    if (!isObject(value)) return {};
    if (!Array.isArray(value.traces)) return Array.isArray(value.nodes) ? { trace: value, hasMarkedIntegers } : {};
    // A slot counts only the traces that could be read, so it is trusted only where the id agrees.
    const hasId = (wire: unknown) => [trace.id, idAsWritten(trace.id)].includes(String(dig(wire, 'id')));
    const traces = asArray(value.traces);
    const found = hasId(traces[record.slot]) ? traces[record.slot] : traces.find(hasId);
    return { episode: value, trace: isObject(found) ? found : undefined, hasMarkedIntegers };
  };
}

const PRIVATE_KEY =
  /headers|api[-_]?key|authorization|secret|password|credential|^env$|^extra_query$|(access|auth|api|bearer)[-_]?token$/i;

/** Sampling fields pass straight to a client library, which also takes headers and keys among them. */
export function withoutPrivateKeys(value: unknown): unknown {
  if (!isObject(value)) return value;
  const kept = Object.entries(value).filter(([key]) => !PRIVATE_KEY.test(key));
  return Object.fromEntries(kept.map(([key, item]) => [key, key === 'extra_body' ? withoutPrivateKeys(item) : item]));
}
