import { Gunzip, Inflate } from 'fflate';
import { Decompress } from 'fzstd';
import { concatBytes } from '../../support/bytes';
import { errorText } from '../../support/words';
import type { Chunks } from './source';
import { hugeWindowFinder } from './zstd-window';

/** The data may be sound, but asks for more than is allowed. */
class Refusal extends Error {}

interface Decoder {
  push(chunk: Uint8Array, isLast: boolean): void;
}

/** Input goes in by `slice` bytes, which bounds what one step can expand to at some tens of megabytes. */
const decompressor = (name: string, slice: number, create: (emit: (bytes: Uint8Array) => void) => Decoder) =>
  async function* (chunks: Chunks): AsyncGenerator<Uint8Array> {
    const made: Uint8Array[] = [];
    let size = 0;
    const decoder = create((bytes) => {
      made.push(bytes);
      size += bytes.length;
    });
    const take = () => {
      size = 0;
      return concatBytes(made.splice(0));
    };
    let failure: unknown;
    const push = (bytes: Uint8Array, isLast: boolean) => {
      try {
        decoder.push(bytes, isLast);
      } catch (error) {
        failure = error;
      }
    };
    for await (const chunk of chunks) {
      for (let start = 0; start < chunk.length && !failure; start += slice) {
        push(chunk.subarray(start, start + slice), false);
        if (size >= 2 ** 20) yield take();
      }
      if (failure) break;
    }
    if (!failure) push(new Uint8Array(), true);
    yield take();
    if (failure instanceof Refusal) throw failure;
    if (failure)
      throw new Error(`the ${name} data is cut off or corrupt (${errorText(failure)}); what came before is kept`);
  };

export const gunzip = decompressor('gzip', 16_384, (emit) => new Gunzip(emit));
export const inflate = decompressor('deflate', 16_384, (emit) => new Inflate(emit));
export const unzstd = decompressor('zstd', 1024, (emit) => {
  const decoder = new Decompress(emit);
  const findHugeWindow = hugeWindowFinder();
  return {
    push(chunk, isLast) {
      const huge = findHugeWindow(chunk);
      decoder.push(chunk.subarray(0, huge), isLast);
      if (huge !== undefined)
        throw new Refusal(
          'a zstd frame needs a window of over 128 MiB, so the rest is not read; decompress the file first',
        );
    },
  };
});
