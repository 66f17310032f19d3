import { parseJson, tryParseJson } from '../support/json';
import { BytePacker } from '../support/packed-bytes';
import { ShapeError } from '../support/shape-error';
import { ellipsis, errorText } from '../support/words';
import {
  type Ending,
  type Exchange,
  type ExchangeOutcome,
  type Frame,
  type Header,
  responseText,
} from '../trace/exchange';
import type { TraceError } from '../trace/trace';
import { protocolOf } from '.';
import { FaultLog } from './faults';
import type { Protocol } from './protocol';
import { type Reducer, readError } from './reducer';
import { EventTooLarge, type SseEvent, SseFramer } from './sse';

const SECRET_HEADER = /authorization|cookie|secret|password|credential|(^|[-_])(api)?(key|token|auth)$/i;
export const isSecretHeader = (name: string) => SECRET_HEADER.test(name);

function withoutSecrets(headers: Iterable<Header>): Header[] {
  return Array.from(headers, ([name, value]) => [name, isSecretHeader(name) ? '(hidden)' : value]);
}

const MAX_BODY_BYTES = 256 * 2 ** 20;

type Sent = Pick<Exchange, 'protocol' | 'url' | 'request' | 'wholeRequest' | 'startedAt' | 'proxy'> & {
  requestHeaders?: Header[];
};

interface ReaderOptions {
  /** A log may hold the reply that a client assembled from a stream, in place of the stream. */
  mayBeAssembled?: boolean;
  /** For a reader whose exchange is recorded and never shown: the response is held once, in `chunks`, and each frame's `raw` is empty. */
  dropsFrameText?: boolean;
  dropsAlternatives?: boolean;
}

/** Reads one response as it arrives. It never throws on bad input: that becomes a fault or an error. */
export class ExchangeReader {
  readonly exchange: Exchange;
  readonly protocol: Protocol;
  readonly reducer: Reducer;
  private readonly faults = new FaultLog();
  private readonly framer = new SseFramer((event) => this.readEvent(event));
  private shape?: 'events' | 'body';
  private size = 0;
  private now?: number;
  private readonly packer?: BytePacker;

  constructor(
    sent: Sent,
    private readonly options: ReaderOptions = {},
  ) {
    this.protocol = protocolOf(sent.protocol);
    this.exchange = {
      ...sent,
      requestHeaders: withoutSecrets(sent.requestHeaders ?? []),
      responseHeaders: [],
      streamed: false,
      frames: [],
      chunks: [],
      faults: this.faults.faults,
      outcome: 'pending',
    };
    this.reducer = this.protocol.createReducer(sent.request ?? {}, this.faults, options.dropsAlternatives);
    if (options.dropsFrameText) this.packer = new BytePacker(this.exchange.chunks);
  }

  get isOpen(): boolean {
    return this.exchange.outcome === 'pending';
  }

  head(status: number, headers: Iterable<Header>): void {
    this.exchange.status = status;
    this.exchange.responseHeaders = withoutSecrets(headers);
  }

  push(bytes: Uint8Array, at?: number): void {
    if (!this.isOpen) return;
    this.now = at;
    this.size += bytes.length;
    const { chunks } = this.exchange;
    if (this.packer) this.packer.push(bytes);
    else chunks.push(bytes);
    const unread = this.shape ? [bytes] : chunks;
    this.shape ??= this.shapeOf(bytes);
    this.exchange.streamed = this.shape === 'events';
    try {
      if (this.shape === 'events') for (const chunk of unread) this.framer.push(chunk);
    } catch (error) {
      if (!(error instanceof EventTooLarge)) throw error;
      this.settle('failed', { type: 'EventTooLarge', message: error.message });
    }
    if (this.shape === 'body' && this.size > MAX_BODY_BYTES) {
      this.settle('failed', { type: 'BodyTooLarge', message: 'The response is over the limit of 256 MiB.' });
    }
  }

  end(how: Ending['how'], at?: number, cause?: string): void {
    if (!this.isOpen) return;
    this.now = at;
    if (this.shape === 'events' && how !== 'cancelled') this.framer.finish();
    if (how === 'cancelled' && !this.reducer.terminated) this.settle('cancelled');
    else if (this.shape === 'events') this.endStream(how === 'broken');
    else if (how === 'closed') this.endBody();
    else this.settle('failed', { type: 'ConnectionError', message: cause ?? 'The connection was lost.' });
  }

  /** By content, since servers and saved files both mislabel it. */
  private shapeOf(bytes: Uint8Array): 'events' | 'body' | undefined {
    const first = bytes.find((byte) => byte > 0x20 && byte < 0x80);
    if (first === undefined) return undefined;
    return (this.exchange.status ?? 200) >= 400 || '{[<'.includes(String.fromCharCode(first)) ? 'body' : 'events';
  }

  private readEvent(event: SseEvent): void {
    const frame: Frame = { at: this.now, raw: this.options.dropsFrameText ? '' : event.raw, output: 0 };
    this.faults.frame = this.exchange.frames.push(frame) - 1;
    if (event.errorField !== undefined) {
      this.faults.add('error-field-nonstandard', 'An error came in an "error:" field, which standard clients drop.');
      const error = tryParseJson(event.errorField) ?? event.errorField;
      this.reducer.event({ ...event, name: 'error' }, { type: 'error', error });
    }
    if (!event.data?.trim()) return;
    const isDone = event.data.trim() === '[DONE]';
    const json = isDone ? undefined : tryParseJson(event.data);
    if (json === undefined && !isDone) {
      this.faults.add('error-frame-not-json', `The frame's data is not JSON: ${ellipsis(event.data, 120)}`);
      return;
    }
    try {
      frame.output = this.reducer.event(event, json);
    } catch (error) {
      if (!(error instanceof ShapeError)) throw error;
      this.faults.add('frame-malformed', `${error.message}. The rest of the frame is skipped.`);
    }
  }

  private endStream(broken: boolean): void {
    const { error, terminated, isWhole } = this.reducer;
    const { streamEnd } = this.protocol;
    if (error) {
      this.settle('failed', error);
    } else if (isWhole) {
      if (!terminated) this.faults.add('done-missing', `The stream ended without ${streamEnd}.`);
      this.settle('complete');
    } else {
      const how = broken ? 'The connection was lost' : 'The server ended the stream';
      const message = `${how} with no ${terminated ? 'finish reason' : streamEnd}. The reply is incomplete.`;
      this.faults.add('stream-unterminated', message);
      this.settle('cut', { type: 'StreamCut', message });
    }
  }

  private endBody(): void {
    const { status = 200, request, frames } = this.exchange;
    const raw = responseText(this.exchange).replace(/^\ufeff/, '');
    frames.push({ at: this.now, raw: this.options.dropsFrameText ? '' : raw, output: 0 });
    const reported = () => readError(tryParseJson(raw), status);
    if (status >= 400) {
      const error = reported() ?? { type: `HTTP ${status}`, message: ellipsis(raw.trim(), 500), statusCode: status };
      if (status === 400 && request?.stream && /logprobs/i.test(error.message)) {
        this.faults.add('logprobs-refused', 'The server refuses these logprobs on a stream. Try it without streaming.');
      }
      this.settle('failed', error);
      return;
    }
    try {
      this.reducer.body(parseJson(raw));
    } catch (error) {
      const cause =
        error instanceof SyntaxError ? `it is not JSON: ${ellipsis(raw.trim(), 120) || '(empty)'}` : errorText(error);
      this.settle('failed', { type: 'MalformedResponse', message: `The response cannot be read: ${cause}` });
      return;
    }
    if (request?.stream === true && !this.options.mayBeAssembled && !this.reducer.error) {
      this.faults.add('stream-answered-with-json', 'A stream was asked for, but one JSON body came back.');
    }
    this.settle(this.reducer.error ? 'failed' : 'complete', this.reducer.error);
  }

  private settle(outcome: ExchangeOutcome, error?: TraceError): void {
    this.reducer.close(outcome === 'complete');
    const assembled = this.reducer.choices().length ? this.reducer.assembled() : undefined;
    Object.assign(this.exchange, { outcome, error, durationMs: this.now, assembled });
    this.exchange.faults.sort((a, b) => a.frame - b.frame);
  }
}
