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
  private readonly decoder = new TextDecoder();
  private text = '';
  private size = 0;
  private lineIsEmpty = true;
  private hasContent = false;
  /** A CR was the last byte, so whether its line ending includes an LF is not known yet. */
  private afterCr = false;
  private eventEnded = false;

  constructor(private readonly onEvent: (event: SseEvent) => void) {}

  push(bytes: Uint8Array): void {
    let from = 0;
    const flush = (to: number) => {
      this.take(bytes.subarray(from, to));
      this.emit();
      from = to;
    };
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
        continue;
      }
      this.eventEnded = this.lineIsEmpty && this.hasContent;
      this.lineIsEmpty = true;
      if (byte === CR) this.afterCr = true;
      else if (this.eventEnded) flush(i + 1);
    }
    this.take(bytes.subarray(from));
  }

  /** A last frame may lack its blank line. */
  finish(): void {
    this.text += this.decoder.decode();
    if (this.hasContent) this.emit();
  }

  private take(bytes: Uint8Array): void {
    this.size += bytes.length;
    if (this.size > MAX_EVENT_BYTES) {
      this.text = '';
      this.hasContent = false;
      throw new EventTooLarge();
    }
    this.text += this.decoder.decode(bytes, { stream: true });
  }

  private emit(): void {
    const event = parseEvent(this.text);
    this.text = '';
    this.size = 0;
    this.hasContent = false;
    this.eventEnded = false;
    this.onEvent(event);
  }
}

export function parseEvent(raw: string): SseEvent {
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
