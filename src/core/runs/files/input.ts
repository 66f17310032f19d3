import { concatBytes, toUtf8 } from '../../support/bytes';
import type { Platform } from '../platform';
import type { RunFile } from '../run-files';
import type { Input } from './container';
import { gunzip, unzstd } from './decompress';
import { openSeekable } from './seekable-zstd';
import { type Chunks, chunksOf, ReadError, startsWith } from './source';

const HEAD_BYTES = 65_536;

async function headOf(chunks: Chunks): Promise<Uint8Array> {
  let head: Uint8Array = new Uint8Array();
  try {
    for await (const chunk of chunks) {
      head = concatBytes([head, chunk.subarray(0, HEAD_BYTES - head.length)]);
      if (head.length === HEAD_BYTES) break;
    }
  } catch (error) {
    // The scan will meet the same fault, after the records that come before it.
    if (!head.length || error instanceof ReadError) throw error;
  }
  return head;
}

const withHead = async (input: Omit<Input, 'head'>): Promise<Input> => ({
  ...input,
  head: await headOf(input.chunks(HEAD_BYTES)),
});

/** The input after one more step of decoding, which ends access by offset. */
export const piped = ({ chunks, ...input }: Input, step: (chunks: Chunks) => Chunks): Input => ({
  ...input,
  direct: undefined,
  chunks: (size) => step(chunks(size)),
});

export async function decompressed(file: RunFile, platform: Platform): Promise<Input> {
  const magic = await file.read(0, Math.min(file.size, 4));
  // pzstd opens its files with a skippable frame.
  const isZstd = startsWith(magic, 0x28, 0xb5, 0x2f, 0xfd) || startsWith(magic, 0x50, 0x2a, 0x4d, 0x18);
  const compressed = isZstd || startsWith(magic, 0x1f, 0x8b);
  const seekable = isZstd ? await openSeekable(file, platform) : undefined;
  const direct = compressed ? seekable : file;
  if (direct) return withHead({ file, compressed, direct, chunks: (size) => chunksOf(direct, 0, direct.size, size) });
  const decompress = isZstd ? unzstd : gunzip;
  return withHead({ file, compressed, chunks: (size) => decompress(chunksOf(file, 0, file.size, size)) });
}

/** Text opens with a byte order mark or with ASCII, so two bytes tell whether it is UTF-16. */
export async function asUtf8(input: Input): Promise<Input> {
  const [first, second] = input.head;
  const isLittleEndian = (first === 0xff && second === 0xfe) || (first && second === 0);
  const isBigEndian = (first === 0xfe && second === 0xff) || (first === 0 && second);
  if (!isLittleEndian && !isBigEndian) return input;
  return withHead(
    piped(input, async function* (chunks) {
      const decoder = new TextDecoder(isLittleEndian ? 'utf-16le' : 'utf-16be');
      for await (const chunk of chunks) yield toUtf8(decoder.decode(chunk, { stream: true }));
    }),
  );
}
