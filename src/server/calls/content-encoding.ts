import type { Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { errorText } from '../../core/support/words';

const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/** Decodes a compressed body as it arrives. Some gateways compress although they were asked not to. */
export class BodyDecoder {
  /** Why the rest of the body cannot be decoded. */
  failure?: string;
  private readonly stream?: Transform;
  private decoded = () => {};

  constructor(encoding: string, onBytes: (bytes: Buffer) => void) {
    const fail = (cause: string) => {
      this.failure = `The reply's content-encoding is "${encoding}", and ${cause}.`;
      this.decoded();
    };
    this.stream = DECODERS.get(encoding.toLowerCase())?.()
      .on('data', onBytes)
      .on('error', (error) => fail(`it cannot be decoded: ${errorText(error)}`));
    if (!this.stream) fail('only gzip, deflate and br can be read');
  }

  /** Resolves once `onBytes` has had all that this chunk completes. */
  push(chunk: Buffer): Promise<void> {
    return new Promise((resolve) => {
      this.decoded = resolve;
      if (this.failure) resolve();
      else this.stream?.write(chunk, () => resolve());
    });
  }

  close = () => this.stream?.destroy();
}
