import type { UpstreamConfig } from '../config';
import { UsageError } from '../usage-error';

export interface ExtraHeaders {
  /** By lower-case name. */
  values: Record<string, string>;
  /** The values that came from the environment. */
  secrets: string[];
}

const NAME = /^[\w!#$%&'*+.^`|~-]+$/;
/** These decide how a body travels, which the proxy must control. */
const RESERVED = /^(content-length|transfer-encoding|accept-encoding|connection|upgrade|expect)$/i;

/** Reads the `headers` of an upstream's config. No error repeats a value. */
export function readExtraHeaders(
  upstream: string,
  configured: UpstreamConfig['headers'] = {},
  env: NodeJS.ProcessEnv,
): ExtraHeaders {
  const headers: ExtraHeaders = { values: {}, secrets: [] };
  for (const [name, source] of Object.entries(configured)) {
    const refusal = (why: string) => new UsageError(`Upstream "${upstream}" cannot send the header "${name}": ${why}.`);
    if (!NAME.test(name)) throw refusal('that is not a header name');
    if (RESERVED.test(name)) throw refusal('the proxy sets that one itself');
    const value = typeof source === 'string' ? source : (env[source.env]?.trim() ?? '');
    if (typeof source !== 'string') {
      if (!value) throw refusal(`it takes its value from ${source.env}, which is not set`);
      headers.secrets.push(value);
    }
    if (/[^\x20-\x7e]/.test(value)) throw refusal('its value must be printable ASCII on one line');
    headers.values[name.toLowerCase()] = value;
  }
  return headers;
}
