import { concatBytes, fromUtf8 } from '../support/bytes';
import type { Exchange } from '../trace/exchange';
import { jsonOfPart, splitEchoes } from './echoes';
import { chunksAfter } from './long-reply';

const STEP_BYTES = 8 * 1024;
/** This much of a stream is held twice. */
const MOST_BYTES = 512 * 1024;

/**
 * The start of a stream, made ready for its line while the rest arrives. A client waits for the save, and the replies
 * of a batch tend to end together.
 */
export class WrittenAhead {
  bytes = 0;
  echo = '';
  readonly json: string[] = [];
  private received = 0;
  private due = STEP_BYTES;

  /** Called once `exchange` has taken `length` more bytes. */
  advance({ chunks, streamed }: Exchange, length: number, redact: (text: string) => string): void {
    this.received += length;
    if (!streamed || this.received < this.due || this.received > MOST_BYTES) return;
    this.due = this.received + STEP_BYTES;
    const rest = concatBytes(chunksAfter(chunks, this.bytes));
    const lines = rest.subarray(0, rest.lastIndexOf(0x0a) + 1);
    const { response, echo } = splitEchoes(redact(fromUtf8(lines)));
    this.bytes += lines.length;
    this.echo += echo;
    this.json.push(jsonOfPart(response));
  }
}
