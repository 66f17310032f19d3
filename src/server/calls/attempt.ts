import type { IncomingMessage } from 'node:http';
import { type Ending, ExchangeReader, type Header } from '../../core/protocols/exchange';
import { turnsOf } from '../../core/protocols/turns';
import type { ProxiedCall } from '../../core/recordings/recorded-trace';
import { errorText } from '../../core/support/words';
import type { Turn } from '../../core/trace/turn';
import type { Client } from '../proxy/client';
import type { OpenCall, Recorder } from '../recordings/recorder';
import type { Upstream } from '../upstreams/registry';
import { headersForUpstream } from './headers';
import type { Asked, Plan } from './plan';
import { requestUpstream } from './upstream-request';

export interface AttemptContext {
  upstream: Upstream;
  client: Client;
  asked: Asked;
  recorder: Recorder;
  traceId: string;
  accessToken?: string;
  warn(message: string): void;
}

/** How long an upstream may take to close after its terminator. Generation itself has no time limit. */
const DRAIN_LIMIT_MS = 5000;
const LONGEST_TAIL = 64 * 1024;
/** Placeholder keys such as EMPTY are ordinary words, and must not be blanked out of the text. */
const SHORTEST_SECRET = 12;

const pairsOf = (headers: object): Header[] => Object.entries(headers).map(([name, value]) => [name, String(value)]);

/** One try at the upstream: sent, read through the reducer, and recorded. */
export class Attempt {
  readonly reader: ExchangeReader;
  response?: IncomingMessage;
  private readonly call: ProxiedCall;
  private readonly headers;
  private readonly aborting = new AbortController();
  private readonly started = performance.now();
  private open?: OpenCall;
  private saving?: Promise<void>;

  constructor(
    private readonly context: AttemptContext,
    readonly plan: Plan,
    number: number,
  ) {
    const { upstream, client, asked, accessToken } = context;
    const { dialect, path, json, text, bridged, added, notes } = plan;
    this.headers = headersForUpstream(client.incoming.headers, upstream, accessToken, bridged);
    const proxy = {
      upstream: upstream.name,
      tokenizer: upstream.tokenizer,
      attempt: number,
      bridged,
      added,
      notes: [...notes],
    };
    const url = upstream.url + path.split('?')[0];
    this.reader = new ExchangeReader({
      dialect,
      url,
      request: json,
      requestHeaders: pairsOf(this.headers),
      startedAt: Date.now() / 1000,
      proxy,
    });
    const secrets = [this.headers.authorization, this.headers['x-api-key'], accessToken]
      .map((value) => String(value ?? '').replace(/^Bearer /i, ''))
      .filter((secret) => secret.length >= SHORTEST_SECRET);
    this.call = {
      exchange: Object.assign(this.reader.exchange, { proxy }),
      request: text,
      clientRequest: bridged ? asked.text : undefined,
      turns: [],
      redact: (body) => secrets.reduce((safe, secret) => safe.replaceAll(secret, '(hidden)'), body),
    };
  }

  /** The reply is over as far as its client is concerned, whether or not the upstream has closed. */
  get replyEnded(): boolean {
    return this.reader.reducer.terminated || this.reader.reducer.error !== undefined;
  }

  /** Shows the call in the page. */
  announce(): OpenCall {
    this.open ??= this.context.recorder.begin(this.context.traceId, this.call);
    return this.open;
  }

  /** Waits for the response's head. Rejects with a `ProxyError`, leaving the attempt ended but unsaved. */
  async send(): Promise<IncomingMessage> {
    const { upstream, client } = this.context;
    const abortUnlessEnded = () => this.replyEnded || this.aborting.abort();
    if (client.left.aborted) abortUnlessEnded();
    client.left.addEventListener('abort', abortUnlessEnded, { once: true });
    try {
      this.response = await requestUpstream(
        upstream,
        { method: 'POST', path: this.plan.path, headers: this.headers, body: this.plan.bytes },
        this.aborting.signal,
      );
    } catch (error) {
      this.end('broken', errorText(error));
      throw error;
    }
    this.reader.head(this.response.statusCode ?? 502, pairsOf(this.response.headers));
    return this.response;
  }

  /**
   * Reads the body to its very end, since servers record their metrics only then. `onChunk` runs after the reducer has
   * seen each chunk, and holds the upstream back while it waits. Resolves to whether the upstream closed properly.
   */
  async read(onChunk: (chunk: Buffer) => Promise<unknown> | undefined): Promise<boolean> {
    let tail = '';
    let stall: NodeJS.Timeout | undefined;
    let failure: unknown;
    try {
      for await (const chunk of (this.response ?? []) as AsyncIterable<Buffer>) {
        if (this.saving && tail.length < LONGEST_TAIL) tail += chunk.toString('utf8');
        else this.reader.push(chunk, performance.now() - this.started);
        this.open?.progress();
        const waiting = onChunk(chunk);
        if (waiting) await waiting;
        if (this.replyEnded) stall ??= setTimeout(() => this.aborting.abort(), DRAIN_LIMIT_MS);
      }
    } catch (error) {
      failure = error;
    }
    clearTimeout(stall);
    if (failure && stall) {
      const cause = this.aborting.signal.aborted
        ? `it was still open after ${DRAIN_LIMIT_MS / 1000} s`
        : errorText(failure);
      this.context.warn(
        `Upstream "${this.context.upstream.name}" finished its reply but did not close properly: ${cause}.`,
      );
    }
    this.end(
      failure && !this.replyEnded ? 'broken' : 'closed',
      failure ? 'The upstream closed the connection partway through its reply.' : undefined,
    );
    if (/\S/.test(tail.replace('data: [DONE]', ''))) void this.open?.saveTail(tail);
    return !failure;
  }

  /** Ends the attempt with an answer of the proxy's own. */
  refuse(status: number, body: string): void {
    this.reader.head(status, []);
    this.reader.push(Buffer.from(body));
    this.end('closed');
  }

  /** Must finish before the client is shown the reply's end. Later calls wait for the first. */
  save(turns?: Turn[]): Promise<void> {
    if (!this.saving) {
      this.end('closed');
      this.call.turns = turns ?? turnsOf(this.reader);
      this.saving = this.announce().save();
    }
    return this.saving;
  }

  private end(how: Ending['how'], cause?: string): void {
    const cancelled = how === 'broken' && this.context.client.left.aborted;
    this.call.end ??= {
      how: cancelled ? 'cancelled' : how,
      at: Math.round(performance.now() - this.started),
      cause: how === 'broken' && !cancelled ? cause : undefined,
    };
    this.reader.end(this.call.end.how, this.call.end.at, this.call.end.cause);
  }
}
