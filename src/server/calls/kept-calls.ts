import type { ProxiedCall } from '../../core/recordings/recorded-trace';
import { sum } from '../../core/support/lists';

const MOST_BYTES = 32 * 1024;

/**
 * The wire of the calls that serve one purpose. llama.cpp scores a token a call, and an answer can list the whole
 * vocabulary, so after the first that is answered they are kept only while they are small.
 */
export class KeptCalls {
  readonly calls: ProxiedCall[] = [];
  omitted = 0;
  private bytes = 0;

  add = (call: ProxiedCall): void => {
    const isFirst = !this.calls.some(({ exchange }) => exchange.status === 200);
    this.bytes += isFirst ? 0 : call.request.length + sum(call.exchange.chunks, ({ length }) => length);
    if (this.bytes <= MOST_BYTES) this.calls.push(call);
    else this.omitted++;
  };
}
