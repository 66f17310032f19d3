import type { IncomingMessage } from 'node:http';
import { completeTurns, type RenderedPrompt } from '../../core/engines/capture';
import { urlAt } from '../../core/engines/upstream';
import { ExchangeReader, isSecretHeader } from '../../core/protocols/exchange';
import { turnsOf } from '../../core/protocols/turns';
import type { PlaygroundNote } from '../../core/recordings/line';
import type { ProxiedCall } from '../../core/recordings/recorded-trace';
import { WrittenAhead } from '../../core/recordings/written-ahead';
import { errorText } from '../../core/support/words';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import { type Ending, type Header, responseText } from '../../core/trace/exchange';
import type { Turn } from '../../core/trace/turn';
import type { OpenCall, Recorder } from '../recordings/recorder';
import { routeCaller } from '../upstreams/detect';
import type { modelPoster } from './call-model';
import { BodyDecoder } from './content-encoding';
import { headersForUpstream, masked, withoutKeys } from './headers';
import { KeptCalls } from './kept-calls';
import type { Plan, PlanOptions } from './plan';
import { withTimeout } from './timeout';
import { ProxyError, requestUpstream } from './upstream-request';

export interface CallServices {
  recorder: Pick<Recorder, 'begin'>;
  accessToken?: string;
  /** Holds each call until it is recorded, so that a server that is closing can wait for them. */
  inFlight?: Set<Promise<unknown>>;
  warn(message: string): void;
}

export interface CallOptions extends Omit<PlanOptions, 'accessToken'> {
  /** The recorded trace that the call joins. */
  traceId: string;
  signal: AbortSignal;
  playground?: PlaygroundNote;
  /** The prompt's ids, if the caller has already asked the server for them. */
  rendered?: RenderedPrompt;
  /** Called as more of the reply arrives. */
  onProgress?(reader: ExchangeReader): void;
  /** The caller passes the reply on, and shows neither its frames nor its tokens itself. */
  passesOn?: boolean;
  /** Reads and saves the last attempt in the caller's own way, and gives whether a whole reply was passed on. */
  deliver?(attempt: Attempt): Promise<boolean>;
}

const RETRIED_STATUSES = [429, 502, 503];
const RENDER_TIMEOUT_MS = 20_000;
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
  /** The same request might succeed if it were sent again. */
  isTransient = false;
  /** The body of a response that was not accepted, as it came. */
  refusalBody: Buffer[] = [];
  private readonly call: ProxiedCall;
  private readonly headers;
  private readonly aborting = new AbortController();
  private readonly abortUnlessEnded = () => this.replyEnded || this.aborting.abort();
  private readonly started = performance.now();
  private readonly keys: string[];
  private decoder?: BodyDecoder;
  private open?: OpenCall;
  private saving?: Promise<void>;
  private rendering?: Promise<RenderedPrompt | undefined>;

  constructor(
    private readonly services: CallServices,
    private readonly options: CallOptions,
    readonly plan: Plan,
    number: number,
    private readonly posterFor: typeof modelPoster,
  ) {
    const { accessToken } = services;
    const {
      upstream,
      request,
      headers = {
        'content-type': 'application/json',
        ...Object.fromEntries(request.protocol.headers ?? []),
      },
    } = options;
    const { protocol, path, json, text, bridged, added, notes } = plan;
    this.headers = headersForUpstream(headers, upstream, accessToken, bridged);
    const proxy = {
      upstream: upstream.name,
      tokenizer: upstream.tokenizer,
      attempt: number,
      bridged,
      bridgedFrom: bridged ? request.protocol.id : undefined,
      added,
      notes: [...notes],
    };
    const url = urlAt(upstream.url, path.replace(/\?.*/s, ''));
    this.reader = new ExchangeReader(
      {
        protocol: protocol.id,
        url,
        request: json,
        wholeRequest: plan.whole,
        requestHeaders: pairsOf(this.headers),
        startedAt: Date.now() / 1000,
        proxy,
      },
      {
        dropsFrameText: options.passesOn,
        // A reply that is completed or translated is written from its tokens.
        dropsAlternatives: options.passesOn && !plan.capture && !bridged,
      },
    );
    const keysIn = (values: unknown[]) => values.map((value) => String(value ?? '').replace(/^(Bearer|Basic) /i, ''));
    const known = keysIn([
      ...['authorization', 'x-api-key', 'api-key'].map((name) => this.headers[name]),
      accessToken,
      ...(upstream.extraHeaders?.secrets ?? []),
    ]);
    this.keys = [
      ...known,
      ...keysIn(pairsOf(this.headers).flatMap(([name, value]) => (isSecretHeader(name) ? value : []))),
    ];
    const secrets = known.filter((secret) => secret.length >= SHORTEST_SECRET);
    this.call = {
      exchange: Object.assign(this.reader.exchange, { proxy }),
      request: text,
      clientRequest: bridged ? request.text : undefined,
      turns: [],
      ahead: new WrittenAhead(),
      playground: options.playground,
      redact: (body) => secrets.reduce((safe, secret) => safe.replaceAll(secret, '(hidden)'), body),
    };
  }

  /** The upstream has begun a reply, which is still to be read. */
  get accepted(): boolean {
    return (this.response?.statusCode ?? 502) < 400;
  }

  get turns(): Turn[] {
    return this.call.turns;
  }

  /** The reply is over as far as its client is concerned, whether or not the upstream has closed. */
  get replyEnded(): boolean {
    return this.reader.reducer.terminated || this.reader.reducer.error !== undefined;
  }

  /** Shows the call in the page. */
  announce(): OpenCall {
    this.open ??= this.services.recorder.begin(this.options.traceId, this.call);
    return this.open;
  }

  /** Waits for the response's head. An attempt that is not accepted is read to its end, but not saved. */
  async send(): Promise<void> {
    const { upstream, signal } = this.options;
    if (signal.aborted) this.abortUnlessEnded();
    signal.addEventListener('abort', this.abortUnlessEnded);
    // Asked now, so that a stream that is stopped partway still has its prompt.
    if (this.plan.json?.stream) void this.showPrompt();
    try {
      this.response = await requestUpstream(
        upstream,
        { method: 'POST', path: this.plan.path, headers: this.headers, body: this.plan.bytes },
        this.aborting.signal,
      );
    } catch (error) {
      this.isTransient = error instanceof ProxyError && error.isTransient;
      return this.end('broken', errorText(error));
    }
    const { statusCode = 502, headers } = this.response;
    this.reader.head(statusCode, withoutKeys(pairsOf(headers), this.keys));
    this.isTransient = RETRIED_STATUSES.includes(statusCode);
    if (!this.accepted) await this.read();
  }

  /**
   * Reads the body to its very end, since servers record their metrics only then. `onChunk` gets each chunk as it came,
   * after the reducer has seen it, and holds the upstream back while it waits. Resolves to whether the upstream closed properly.
   */
  async read(onChunk?: (chunk: Buffer) => Promise<unknown> | undefined): Promise<boolean> {
    let tail = '';
    let stall: NodeJS.Timeout | undefined;
    let failure: unknown;
    const refusal: Buffer[] = [];
    const take = (bytes: Buffer) => {
      if (this.saving && tail.length < LONGEST_TAIL) tail += bytes.toString('utf8');
      else if (!this.accepted) refusal.push(bytes);
      else if (this.reader.isOpen) {
        this.reader.push(bytes, performance.now() - this.started);
        this.call.ahead?.advance(this.reader.exchange, bytes.length, this.call.redact);
      }
    };
    const encoding = this.response?.headers['content-encoding'];
    if (encoding && !/^identity$/i.test(encoding)) this.decoder = new BodyDecoder(encoding, take);
    try {
      for await (const chunk of (this.response ?? []) as AsyncIterable<Buffer>) {
        if (!this.accepted) this.refusalBody.push(chunk);
        if (this.decoder) await this.decoder.push(chunk);
        else take(chunk);
        this.open?.progress();
        this.options.onProgress?.(this.reader);
        const waiting = onChunk?.(chunk);
        if (waiting) await waiting;
        if (this.replyEnded) stall ??= setTimeout(() => this.aborting.abort(), DRAIN_LIMIT_MS);
      }
    } catch (error) {
      failure = error;
    }
    clearTimeout(stall);
    this.decoder?.close();
    if (refusal.length) {
      // An error may quote a secret header, which neither the client nor the page has been given.
      const { secrets = [] } = this.options.upstream.extraHeaders ?? {};
      this.reader.push(masked(refusal, secrets), performance.now() - this.started);
      this.refusalBody = [masked(this.refusalBody, secrets)];
    }
    if (failure && stall) {
      const cause = this.aborting.signal.aborted
        ? `it was still open after ${DRAIN_LIMIT_MS / 1000} s`
        : errorText(failure);
      this.services.warn(
        `Upstream "${this.options.upstream.name}" finished its reply but did not close properly: ${cause}.`,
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
  save(vocabulary?: Vocabulary): Promise<void> {
    this.end('closed');
    this.saving ??= this.completeTokens(vocabulary).then((turns) => {
      this.call.turns = turns;
      return this.announce().save();
    });
    return this.saving;
  }

  private render(): Promise<RenderedPrompt | undefined> | undefined {
    const { capture, json = {} } = this.plan;
    if (!capture) return undefined;
    this.rendering ??= withTimeout(RENDER_TIMEOUT_MS, this.options.signal, async (signal) => {
      const { upstream, headers, rendered } = this.options;
      const call = routeCaller(upstream, signal, { headers, accessToken: this.services.accessToken });
      return rendered ?? capture.engine.renderPrompt?.(call, json);
    });
    return this.rendering;
  }

  private async showPrompt(): Promise<void> {
    const rendered = await this.render();
    this.call.prompt = rendered && { ...rendered, idsAre: 'derived' };
  }

  private async completeTokens(vocabulary?: Vocabulary): Promise<Turn[]> {
    const turns = turnsOf(this.reader);
    const { capture, json: request = {} } = this.plan;
    if (!capture || !turns[0]) return turns;
    const rendered = turns[0].prompt?.spans ? undefined : await this.render();
    const { upstream, signal } = this.options;
    const kept = new KeptCalls();
    const post = this.posterFor({ upstream, signal, headers: Object.fromEntries(pairsOf(this.headers)) }, kept.add);
    const completed = await completeTurns(turns, { ...capture, post, request, rendered, vocabulary });
    if (kept.calls.length) {
      const { proxy } = this.call.exchange;
      proxy.sideCalls = kept.calls.map(({ request, exchange }) => ({
        url: exchange.url,
        status: exchange.status,
        request,
        response: responseText(exchange),
      }));
      proxy.sideCallsOmitted = kept.omitted;
    }
    return completed;
  }

  private end(how: Ending['how'], cause?: string): void {
    this.options.signal.removeEventListener('abort', this.abortUnlessEnded);
    const cancelled = how === 'broken' && this.options.signal.aborted;
    const undecoded = cancelled ? undefined : this.decoder?.failure;
    this.call.end ??= {
      how: cancelled ? 'cancelled' : undecoded ? 'broken' : how,
      at: Math.round(performance.now() - this.started),
      cause: undecoded ?? (how === 'broken' && !cancelled ? cause : undefined),
    };
    this.reader.end(this.call.end.how, this.call.end.at, this.call.end.cause);
  }
}
