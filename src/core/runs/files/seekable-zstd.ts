import { decompress } from 'fzstd';
import { concatBytes } from '../../support/bytes';
import { at, lastAtMost } from '../../support/lists';
import type { Platform } from '../platform';
import { type ByteSource, viewOf } from './source';

const MAGIC = 0x8f92eab1;
const FOOTER_BYTES = 9;
/** Sixteen times what prime-rl writes. A file with larger frames is read as a stream. */
const LARGEST_FRAME = 64 * 2 ** 20;

/** Where each frame starts, stored and decompressed, with the ends of both last. */
async function readSeekTable(source: ByteSource): Promise<{ stored: number[]; content: number[] } | undefined> {
  if (source.size < FOOTER_BYTES) return undefined;
  const footer = viewOf(await source.read(source.size - FOOTER_BYTES, source.size));
  if (footer.byteLength < FOOTER_BYTES || footer.getUint32(5, true) !== MAGIC) return undefined;
  const frames = footer.getUint32(0, true);
  const entryBytes = footer.getUint8(4) & 0x80 ? 12 : 8;
  const start = source.size - FOOTER_BYTES - frames * entryBytes;
  if (start < 8 || frames * entryBytes > LARGEST_FRAME) return undefined;
  const entries = viewOf(await source.read(start, source.size - FOOTER_BYTES));
  const table = { stored: [0], content: [0] };
  for (let frame = 0; frame < frames; frame++) {
    const size = entries.getUint32(frame * entryBytes + 4, true);
    if (size > LARGEST_FRAME) return undefined;
    table.stored.push(at(table.stored, frame) + entries.getUint32(frame * entryBytes, true));
    table.content.push(at(table.content, frame) + size);
  }
  // The table sits in a skippable frame, whose header is 8 bytes.
  return table.stored.at(-1) === start - 8 ? table : undefined;
}

/** A frame that cannot be read gives zeros, so that later offsets hold. */
async function decodeFrame(frame: Uint8Array, size: number, { unzstdFrame }: Platform): Promise<Uint8Array> {
  try {
    const bytes = size && (unzstdFrame ? await unzstdFrame(frame, size) : decompress(frame, new Uint8Array(size)));
    if (bytes && bytes.length === size) return bytes;
  } catch {}
  return new Uint8Array(size);
}

const FRAMES_KEPT = 3;
let recent: { source: ByteSource; frame: number; bytes: Promise<Uint8Array> }[] = [];

/** The content of a zstd file that has a seek table, of which a read decompresses only the frames it touches. */
export async function openSeekable(source: ByteSource, platform: Platform): Promise<ByteSource | undefined> {
  const table = await readSeekTable(source);
  if (!table) return undefined;
  const { stored, content } = table;
  const frameAt = (frame: number) => {
    const kept = recent.find((each) => each.source === source && each.frame === frame);
    if (kept) return kept.bytes;
    const bytes = source
      .read(at(stored, frame), at(stored, frame + 1))
      .then((own) => decodeFrame(own, at(content, frame + 1) - at(content, frame), platform));
    recent = [...recent, { source, frame, bytes }].slice(-FRAMES_KEPT);
    bytes.catch(() => {
      recent = recent.filter((each) => each.bytes !== bytes);
    });
    return bytes;
  };
  return {
    name: source.name,
    size: content.at(-1) ?? 0,
    async read(start, end, into) {
      const parts: Uint8Array[] = [];
      for (let frame = lastAtMost(content, start); frame < content.length - 1 && at(content, frame) < end; frame++) {
        parts.push((await frameAt(frame)).subarray(Math.max(0, start - at(content, frame)), end - at(content, frame)));
      }
      // Always a copy: a caller may hand its bytes on to another thread.
      return concatBytes([...parts, new Uint8Array()], into);
    },
  };
}
