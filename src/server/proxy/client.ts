import { once } from 'node:events';
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Protocol } from '../../core/protocols/protocol';

/** The caller's end of a proxied request. Writing to one that has left does nothing. */
export class Client {
  private readonly leaving = new AbortController();
  /** Aborts when the connection closes before the response has ended. */
  readonly left = this.leaving.signal;

  constructor(
    readonly incoming: IncomingMessage,
    private readonly outgoing: ServerResponse,
    readonly protocol: Protocol,
  ) {
    outgoing.on('close', () => outgoing.writableEnded || this.leaving.abort());
    if (incoming.socket.destroyed) this.leaving.abort();
  }

  get hasHead(): boolean {
    return this.outgoing.headersSent;
  }

  setHeader(name: string, value: string): void {
    this.outgoing.setHeader(name, value);
  }

  head(status: number, headers: OutgoingHttpHeaders): void {
    if (!this.hasHead) this.outgoing.writeHead(status, headers).flushHeaders();
  }

  startStream(): void {
    this.head(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' });
  }

  /** Gives a promise only when the client is behind. Waiting on it is what slows the upstream down. */
  write(chunk: string | Uint8Array): Promise<unknown> | undefined {
    if (this.outgoing.destroyed || !chunk.length || this.outgoing.write(chunk)) return undefined;
    return once(this.outgoing, 'drain', { signal: this.left }).catch(() => undefined);
  }

  end(last?: string | Uint8Array): void {
    this.outgoing.end(last);
  }

  /** Closes without a proper end, after what was written has gone out, so that a cut reply does not look whole. */
  cut(): void {
    this.outgoing.socket?.destroySoon();
  }

  json(status: number, text: string, headers: OutgoingHttpHeaders = {}): void {
    this.outgoing
      .writeHead(status, { ...headers, 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) })
      .end(text);
  }

  fail(status: number, message: string, headers?: OutgoingHttpHeaders): void {
    this.incoming.resume();
    if (this.hasHead) this.cut();
    else this.json(status, JSON.stringify(this.protocol.errorBody(status, message)), headers);
  }
}
