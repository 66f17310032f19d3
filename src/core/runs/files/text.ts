import { formatOf } from '../../formats';
import { IMPORTERS } from '../../formats/importers';
import { recordText } from '../../support/record-reader';
import type { Platform } from '../platform';
import type { Container, Input, RecordReader } from './container';
import { sniffDocuments, toJsonLines } from './documents';
import { asUtf8, piped } from './input';
import { LineReader } from './line-reader';
import { isTorn } from './lines';
import { MAX_RECORD_BYTES, overLimit } from './source';

/** A file that is one record, such as a saved stream. */
const wholeFile: Container = {
  async open(input, platform) {
    const format = formatOf(input.head);
    if (!format.isWholeFile) return undefined;
    const { name, request } = input.file;
    const preface = format.preface?.(
      name,
      request && recordText(await request.read(0, Math.min(request.size, MAX_RECORD_BYTES))),
    );
    const prefaced = piped(input, async function* (chunks) {
      if (preface) yield preface;
      yield* chunks;
    });
    const text = new LineReader(preface ? prefaced : input, platform);
    return {
      read: (...range) => text.read(...range),
      async *records() {
        let end = 0;
        for await (const lines of text.records(0)) {
          const last = lines.at(-1);
          // Half a line of JSON is left for later, but a stream's torn last frame is worth showing.
          if (last?.terminated) end = last.end + 1;
          else if (last) end = last.bytes && isTorn(last.bytes) ? last.start : last.end;
          if (end > MAX_RECORD_BYTES) throw new Error(overLimit(end));
        }
        yield [{ start: 0, end, bytes: await text.read(0, end), terminated: true }];
      },
    };
  },
};

/** Indented JSON, or an array of records. */
const jsonDocuments: Container = {
  async open(input, platform) {
    const layout = sniffDocuments(input.head, IMPORTERS);
    return (
      layout &&
      new LineReader(
        piped(input, (chunks) => toJsonLines(chunks, layout)),
        platform,
        true,
      )
    );
  },
};

/** Text that neither container takes has one record a line. */
export async function openText(raw: Input, platform: Platform): Promise<RecordReader> {
  const input = await asUtf8(raw);
  return (
    (await wholeFile.open(input, platform)) ??
    (await jsonDocuments.open(input, platform)) ??
    new LineReader(input, platform)
  );
}
