import { concatBytes, fromUtf8 } from '../support/bytes';

const MAX_EVENT_BYTES = 32 * 2 ** 20;

export interface SseEvent {
  /** As received, with its closing blank line. */
  raw: string;
  name?: string;
  /** Absent in a frame of comments only. */
  data?: string;
  /** Old llama.cpp builds report failures in a field named `error`, which standard parsers drop. */
  errorField?: string;
}

export class EventTooLarge extends Error {
  constructor() {
    super('One event is over the limit of 32 MiB.');
  }
}

const LF = 0x0a;
const CR = 0x0d;

/** Cuts bytes into events, with the same result wherever the reads were cut. Unlike a client, it keeps every frame. */
export class SseFramer {
  /** The bytes of the event so far. */
  private parts: Uint8Array[] = [];
  private isFirst = true;
  private size = 0;
  private lineIsEmpty = true;
  private hasContent = false;
  /** A CR was the last byte, so whether its line ending includes an LF is not known yet. */
  private afterCr = false;
  private eventEnded = false;

  constructor(private readonly onEvent: (event: SseEvent) => void) {}

  /** `bytes` must stay as they are until their event has ended. */
  push(bytes: Uint8Array): void {
    let from = 0;
    const flush = (to: number) => {
      this.take(bytes, from, to);
      this.emit();
      from = to;
    };
    const find = (byte: number, start: number) => {
      const found = bytes.indexOf(byte, start);
      return found < 0 ? bytes.length : found;
    };
    let nextLf = -1;
    let nextCr = -1;
    for (let i = 0; i < bytes.length; i++) {
      const byte = bytes[i];
      if (this.afterCr) {
        this.afterCr = false;
        if (this.eventEnded) flush(byte === LF ? i + 1 : i);
        if (byte === LF) continue;
      }
      if (byte !== LF && byte !== CR) {
        this.lineIsEmpty = false;
        this.hasContent = true;
        if (nextLf < i) nextLf = find(LF, i);
        if (nextCr < i) nextCr = find(CR, i);
        i = Math.min(nextLf, nextCr) - 1;
        continue;
      }
      this.eventEnded = this.lineIsEmpty && this.hasContent;
      this.lineIsEmpty = true;
      if (byte === CR) this.afterCr = true;
      else if (this.eventEnded) flush(i + 1);
    }
    this.take(bytes, from, bytes.length);
  }

  /** A last frame may lack its blank line. */
  finish(): void {
    if (this.hasContent) this.emit();
  }

  private take(bytes: Uint8Array, from: number, to: number): void {
    this.size += to - from;
    if (this.size > MAX_EVENT_BYTES) {
      this.parts = [];
      this.hasContent = false;
      throw new EventTooLarge();
    }
    if (to > from) this.parts.push(to - from === bytes.length ? bytes : bytes.subarray(from, to));
  }

  private emit(): void {
    const text = fromUtf8(concatBytes(this.parts));
    const event = parseEvent(this.isFirst ? text.replace(/^\ufeff/, '') : text);
    this.parts = [];
    this.isFirst = false;
    this.size = 0;
    this.hasContent = false;
    this.eventEnded = false;
    this.onEvent(event);
  }
}

export function parseEvent(raw: string): SseEvent {
  // Nearly every event is one line of data.
  if (raw.startsWith('data: ') && raw.endsWith('\n') && raw.indexOf('\n') === raw.length - 2 && !raw.includes('\r'))
    return { raw, data: raw.slice('data: '.length, -2) };
  const event: SseEvent = { raw };
  for (const line of raw.split(/\r\n?|\n/)) {
    const colon = line.indexOf(':');
    if (colon <= 0) continue;
    const field = line.slice(0, colon);
    const value = line.slice(line[colon + 1] === ' ' ? colon + 2 : colon + 1);
    if (field === 'data') event.data = event.data === undefined ? value : `${event.data}\n${value}`;
    else if (field === 'event') event.name = value.trim();
    else if (field === 'error') event.errorField = value;
  }
  return event;
}

export const writeEvent = (data: unknown, name?: string) =>
  `${name ? `event: ${name}\n` : ''}data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`;
