import { errorText } from '../../support/words';
import type { Platform } from '../platform';
import type { RunFile } from '../run-files';
import type { Container, RecordReader } from './container';
import { decompressed } from './input';
import { parquetContainer } from './parquet';
import { pickleContainer, torchContainer } from './pickle/container';
import { type ByteSource, ReadError, startsWith } from './source';
import { openText } from './text';
import { zipContainer } from './zip';

const refuse = (signature: number[], cause: string): Container => ({
  async open({ head }) {
    if (startsWith(head, ...signature)) throw new Error(cause);
    return undefined;
  },
});

/** Tried in order, on a file's content. What none of them takes is read as text. */
const CONTAINERS: Container[] = [
  torchContainer,
  zipContainer,
  pickleContainer,
  parquetContainer,
  refuse([0xfd, 0x37, 0x7a, 0x58], 'this is an xz file; decompress it first'),
  refuse([0x42, 0x5a, 0x68], 'this is a bzip2 file; decompress it first'),
  refuse([0xff, 0xfe, 0, 0], 'this file is UTF-32; save it as UTF-8'),
];

/** Tells a failure to read a source from a fault in its content. */
export const withReadErrors = (source: ByteSource): ByteSource => ({
  name: source.name,
  size: source.size,
  modified: source.modified,
  version: source.version,
  read: (...range) =>
    source.read(...range).catch((error: unknown) => {
      throw new ReadError(errorText(error));
    }),
});

/** Throws, naming the cause, for a file that cannot hold records. */
export async function openRecords(file: RunFile, platform: Platform): Promise<RecordReader> {
  if (!file.size) throw new Error('the file is empty');
  const input = await decompressed(
    { ...withReadErrors(file), request: file.request && withReadErrors(file.request) },
    platform,
  );
  for (const container of CONTAINERS) {
    const reader = await container.open(input, platform);
    if (reader) return reader;
  }
  return openText(input, platform);
}
