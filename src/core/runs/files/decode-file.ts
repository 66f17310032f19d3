import { isLiveTrace } from '../../formats/prime-rl/live';
import { isSavedStream, labelSavedStream } from '../../formats/saved-stream';
import { concatBytes, fromUtf8, toUtf8 } from '../../support/bytes';
import type { Platform } from '../platform';
import { gunzip, unzstd } from './decompress';
import { sniffDocuments, toJsonLines } from './documents';
import { openSeekable } from './seekable-zstd';
import { type ByteSource, type Chunks, chunksOf, MAX_RECORD_BYTES, NEWLINE, startsWith } from './source';
import { listZip, type ZipEntry } from './zip';

/** A file as UTF-8 with one record a line, however it is stored. */
export interface Decoded {
  /** Where that can be read at any offset. */
  direct?: ByteSource;
  chunks(): Chunks;
  /** `whole` is one record in all; `records` were not lines in the file, so they have no line numbers. */
  shape: 'lines' | 'records' | 'whole';
  compressed: boolean;
}

const HEAD_BYTES = 65_536;
const PICKLE =
  'this is a Python pickle, which runs code when it is loaded, so it is never opened. If you trust it, convert it: ' +
  `python -c "import json,sys,torch; [print(json.dumps(s, default=str)) for s in torch.load(sys.argv[1], weights_only=False)['samples']]" FILE > samples.jsonl`;

const UNREADABLE: [signature: number[], cause: string][] = [
  ...[2, 3, 4, 5].map((protocol): [number[], string] => [[0x80, protocol], PICKLE]),
  [[0x50, 0x41, 0x52, 0x31], 'this is a Parquet file; write its rows as JSON lines'],
  [[0xfd, 0x37, 0x7a, 0x58], 'this is an xz file; decompress it first'],
  [[0x42, 0x5a, 0x68], 'this is a bzip2 file; decompress it first'],
  [[0xff, 0xfe, 0, 0], 'this file is UTF-32; save it as UTF-8'],
];

async function headOf(chunks: Chunks): Promise<Uint8Array> {
  let head: Uint8Array = new Uint8Array();
  try {
    for await (const chunk of chunks) {
      head = concatBytes([head, chunk.subarray(0, HEAD_BYTES - head.length)]);
      if (head.length === HEAD_BYTES) break;
    }
  } catch (error) {
    // The scan will meet the same fault, after the records that come before it.
    if (!head.length) throw error;
  }
  return head;
}

/** Windows writes a byte order mark, but JSON opens with ASCII, so the zero bytes give it away too. */
function utf16In([first, second]: Uint8Array): string | undefined {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || (first === 0 && second) ? 'utf-16be' : undefined;
}

async function* transcode(chunks: Chunks, encoding: string): AsyncGenerator<Uint8Array> {
  const decoder = new TextDecoder(encoding);
  for await (const chunk of chunks) yield toUtf8(decoder.decode(chunk, { stream: true }));
}

/** An Inspect log as its header and then its samples. A damaged entry leaves a line that says so. */
async function* inspectLines(entries: ZipEntry[]): AsyncGenerator<Uint8Array> {
  for (const entry of entries) {
    try {
      yield* toJsonLines(entry.chunks(), { preamble: 0, holdsSamples: false });
    } catch {
      yield Uint8Array.of(0, NEWLINE);
    }
  }
}

async function decodeZip(stored: ByteSource): Promise<Decoded> {
  const entries = await listZip(stored);
  if (entries.some(({ name }) => name.endsWith('data.pkl'))) throw new Error(PICKLE);
  const header =
    entries.find(({ name }) => name === 'header.json') ?? entries.find(({ name }) => name === '_journal/start.json');
  if (!header) throw new Error('this zip archive is not an Inspect log; unpack it first');
  const samples = entries.filter(({ name }) => /^samples\/[^/]+\.json$/.test(name));
  if (!samples.length && entries.some(({ name }) => name.startsWith('samples/')))
    throw new Error(
      'this Inspect log has a folder for each sample, which cannot be read; convert it with "inspect log convert --to json"',
    );
  return { chunks: () => inspectLines([header, ...samples]), shape: 'records', compressed: true };
}

/** A frame says how much memory it needs, and the streaming decoder would simply take it. */
function refuseHugeWindow(header: Uint8Array): void {
  const [flags = 0, window = 0] = header.subarray(4);
  const isSingleSegment = flags & 0x20;
  const sizeAt = 5 + ([0, 1, 2, 4][flags & 3] ?? 0);
  const isHuge = isSingleSegment
    ? flags >> 6 >= 2 &&
      header.subarray(sizeAt + 3, sizeAt + (flags >> 6 === 2 ? 4 : 8)).some((byte, step) => byte > (step ? 0 : 8))
    : window >> 3 > 17;
  if (isHuge) throw new Error('this zstd file needs a window of over 128 MiB; decompress it first');
}

/** Known by content alone. Throws, naming the cause, for a file that cannot hold records. */
export async function decodeFile(
  stored: ByteSource,
  request: ByteSource | undefined,
  platform: Platform,
): Promise<Decoded> {
  if (!stored.size) throw new Error('the file is empty');
  const magic = await stored.read(0, Math.min(stored.size, 18));
  if (startsWith(magic, 0x50, 0x4b, 3, 4)) return decodeZip(stored);
  const isZstd = startsWith(magic, 0x28, 0xb5, 0x2f, 0xfd);
  const decompress = isZstd ? unzstd : startsWith(magic, 0x1f, 0x8b) ? gunzip : undefined;
  const seekable = isZstd ? await openSeekable(stored, platform) : undefined;
  if (isZstd && !seekable) refuseHugeWindow(magic);

  let direct = decompress ? seekable : stored;
  let chunks = (size?: number): Chunks =>
    decompress && !seekable
      ? decompress(chunksOf(stored, 0, stored.size, size))
      : chunksOf(seekable ?? stored, 0, undefined, size);
  const through = (step: (input: Chunks) => Chunks) => {
    const before = chunks;
    direct = undefined;
    chunks = (size) => step(before(size));
  };
  let head = await headOf(chunks(HEAD_BYTES));
  const refusal = UNREADABLE.find(([signature]) => startsWith(head, ...signature));
  if (refusal) throw new Error(refusal[1]);
  const encoding = utf16In(head);
  if (encoding) {
    through((input) => transcode(input, encoding));
    head = await headOf(chunks(HEAD_BYTES));
  }

  const isStream = isSavedStream(head);
  const layout = isStream ? undefined : sniffDocuments(head);
  if (layout) through((input) => toJsonLines(input, layout));
  if (isStream && /\.sse$/.test(stored.name)) {
    // With its name and request in front, it is one record like any other.
    const text =
      request && fromUtf8(await request.read(0, Math.min(request.size, MAX_RECORD_BYTES))).replace(/^\ufeff/, '');
    const label = labelSavedStream(stored.name.replace(/^.*[/\\]|(\.response)?\.sse$/g, ''), text);
    through(async function* (input) {
      yield label;
      yield* input;
    });
  }
  return {
    direct,
    chunks,
    shape: isStream || isLiveTrace(head) ? 'whole' : layout ? 'records' : 'lines',
    compressed: decompress !== undefined,
  };
}
