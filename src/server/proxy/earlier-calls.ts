import { LRUCache } from 'lru-cache';
import type { JsonObject } from '../../core/support/json';
import type { CallRequest } from '../calls/plan';
import type { Upstream } from '../upstreams/registry';

const MAX_CHARACTERS = 128 * 2 ** 20;
const ENTRY_OVERHEAD = 256;

/** Keeps what later requests may refer to by id, and forgets the least recently used. */
export class EarlierCalls {
  /** As text, so that its size is known and no two entries share what one of them is counted for. */
  private readonly kept: LRUCache<string, { json: string; traceId: string }>;

  constructor(maxSize = MAX_CHARACTERS) {
    this.kept = new LRUCache({ maxSize, sizeCalculation: ({ json }) => json.length + ENTRY_OVERHEAD });
  }

  /** The request with what it refers to written out, and the trace that holds those calls. */
  resolve({ name }: Upstream, request: CallRequest): { request: CallRequest; traceId?: string } {
    const { protocol, json } = request;
    if (!json || !protocol.references?.idsIn(json).length) return { request };
    let traceId: string | undefined;
    const whole = protocol.references.resolve(json, (id) => {
      const found = this.kept.get(`${name} ${id}`);
      traceId ??= found?.traceId;
      return found && JSON.parse(found.json);
    });
    return { request: { ...request, whole }, traceId };
  }

  /** `response` is what the client was given. */
  keep({ name }: Upstream, { protocol, json, whole }: CallRequest, response: JsonObject, traceId: string): void {
    for (const [id, target] of protocol.references?.targetsOf(whole ?? json ?? {}, response) ?? [])
      this.kept.set(`${name} ${id}`, { json: JSON.stringify(target), traceId });
  }
}
