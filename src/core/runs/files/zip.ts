import { fromUtf8 } from '../../support/bytes';
import { inflate, unzstd } from './decompress';
import { type ByteSource, type Chunks, chunksOf, MAX_RECORD_BYTES, viewOf } from './source';

export interface ZipEntry {
  name: string;
  chunks(): Chunks;
}

const END = 0x06054b50;
const END_64_LOCATOR = 0x07064b50;
const ENTRY = 0x02014b50;
const TOO_LARGE_FOR_32_BITS = 0xffffffff;
const METHODS: Record<number, (chunks: Chunks) => Chunks> = { 0: (chunks) => chunks, 8: inflate, 93: unzstd };

async function readDirectory(source: ByteSource): Promise<Uint8Array> {
  const tail = viewOf(await source.read(Math.max(0, source.size - 65_600), source.size));
  let end = tail.byteLength - 22;
  while (end >= 0 && tail.getUint32(end, true) !== END) end--;
  if (end < 0) throw new Error('this zip archive has no directory; it is cut off or still being written');
  let size = tail.getUint32(end + 12, true);
  let start = tail.getUint32(end + 16, true);
  if (end >= 20 && tail.getUint32(end - 20, true) === END_64_LOCATOR) {
    const place = Number(tail.getBigUint64(end - 12, true));
    const wide = viewOf(await source.read(place, place + 56));
    size = Number(wide.getBigUint64(40, true));
    start = Number(wide.getBigUint64(48, true));
  }
  if (size > MAX_RECORD_BYTES || start + size > source.size) throw new Error("this zip archive's directory is corrupt");
  return source.read(start, start + size);
}

/** The libraries at hand cannot read zstd entries, which Inspect writes. A name that was written twice gives its last entry. */
export async function listZip(source: ByteSource): Promise<ZipEntry[]> {
  const bytes = await readDirectory(source);
  const view = viewOf(bytes);
  const entries = new Map<string, ZipEntry>();
  for (let at = 0; at + 46 <= bytes.length && view.getUint32(at, true) === ENTRY; ) {
    const method = view.getUint16(at + 10, true);
    const extra = at + 46 + view.getUint16(at + 28, true);
    const extraEnd = extra + view.getUint16(at + 30, true);
    let wide = extra;
    while (wide + 4 <= extraEnd && view.getUint16(wide, true) !== 1) wide += 4 + view.getUint16(wide + 2, true);
    let widened = 0;
    const [, stored = 0, header = 0] = [24, 20, 42].map((field) => {
      const value = view.getUint32(at + field, true);
      return value === TOO_LARGE_FOR_32_BITS ? Number(view.getBigUint64(wide + 4 + 8 * widened++, true)) : value;
    });
    const name = fromUtf8(bytes.subarray(at + 46, extra));
    async function* chunks() {
      const decompress = METHODS[method];
      if (!decompress) throw new Error(`${name} is packed by zip method ${method}, which cannot be read`);
      const local = viewOf(await source.read(header, header + 30));
      const start = header + 30 + local.getUint16(26, true) + local.getUint16(28, true);
      yield* decompress(chunksOf(source, start, start + stored));
    }
    entries.set(name, { name, chunks });
    at = extraEnd + view.getUint16(at + 32, true);
  }
  return [...entries.values()];
}
