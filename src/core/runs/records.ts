import { fallbackTraceId, importRecord } from '../formats';
import type { ImportedRecord } from '../formats/importer';
import { isSavedStream } from '../formats/saved-stream';
import { isRecording, quotedTraceId } from '../recordings/line';
import { commonPrefixLength, fromUtf8 } from '../support/bytes';
import { tryParseJson } from '../support/json';
import { byteSize, errorText } from '../support/words';
import { type ByteRange, type ByteSource, type Line, MAX_RECORD_BYTES, readLines, readRanges } from './lines';

/** One record of a file, read as far as it could be. */
export interface FileRecord extends ImportedRecord {
  /** Absent when the file as a whole is at fault. */
  line?: number;
  /** More than one where a trace's lines lie among others', as in a recording. */
  ranges: ByteRange[];
}

const NOT_TEXT_WE_READ: [signature: number[], cause: string][] = [
  [[0x1f, 0x8b], 'this is a gzip file; decompress it first'],
  [[0x28, 0xb5, 0x2f, 0xfd], 'this is a zstd file; decompress it first'],
  [[0x50, 0x4b, 0x03, 0x04], 'this is a zip archive, not JSON lines'],
  [[0xff, 0xfe], 'this file is UTF-16; save it as UTF-8'],
  [[0xfe, 0xff], 'this file is UTF-16; save it as UTF-8'],
];

/** Streams through a file with one record in memory at a time. Faults are yielded, never thrown. */
export async function* readRecords(source: ByteSource): AsyncGenerator<FileRecord> {
  const wholeFile = { ranges: [[0, source.size]] satisfies ByteRange[] };
  try {
    const head = await source.read(0, Math.min(source.size, 64));
    const refusal = NOT_TEXT_WE_READ.find(([signature]) => commonPrefixLength(signature, head) === signature.length);
    if (refusal || !source.size) {
      yield { ...wholeFile, traces: [], skipped: [refusal?.[1] ?? 'the file is empty'] };
      return;
    }
    const opening = new TextDecoder().decode(head);
    if (/^\s*\[\s*\{/.test(opening)) {
      yield { ...wholeFile, traces: [], skipped: ["this is a JSON array; write one record a line (jq -c '.[]')"] };
    } else if ((isSavedStream(head) || /^\s*\{\s*\n\s*"/.test(opening)) && source.size <= MAX_RECORD_BYTES) {
      yield { ...wholeFile, line: 1, ...importRecord(await source.read(0, source.size), fallbackTraceId(1)) };
    } else {
      yield* readEachLine(source);
    }
  } catch (error) {
    yield { ...wholeFile, traces: [], skipped: [`reading failed: ${errorText(error)}`] };
  }
}

async function* readEachLine(source: ByteSource): AsyncGenerator<FileRecord> {
  const recorded = new Map<string, { line: number; ranges: ByteRange[] }>();
  for await (const line of readLines(source)) {
    const range: ByteRange = [line.start, line.end];
    const traceId = line.bytes && quotedTraceId(line.bytes);
    const isTorn = traceId && line.bytes && !line.terminated && tryParseJson(fromUtf8(line.bytes)) === undefined;
    if (!traceId || isTorn) yield { line: line.number, ranges: [range], ...importLine(line) };
    else if (recorded.has(traceId)) recorded.get(traceId)?.ranges.push(range);
    else recorded.set(traceId, { line: line.number, ranges: [range] });
  }
  for (const { line, ranges } of recorded.values()) {
    yield { line, ranges, ...importRecord(await readRanges(source, ranges), fallbackTraceId(line)) };
  }
}

function importLine({ bytes, number, start, end, terminated }: Line): ImportedRecord {
  if (!bytes) return { traces: [], skipped: [`the record is ${byteSize(end - start)}, over the limit of 256 MiB`] };
  const { isWhole, ...record } = importRecord(bytes, fallbackTraceId(number));
  if (terminated || (isWhole && !isRecording(bytes))) return record;
  const cause = `the last line is cut off after ${byteSize(bytes.length)}; its writer may have died or still be running`;
  return { traces: [], skipped: [cause] };
}
