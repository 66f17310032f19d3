import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { exampleLines, indexOf, memorySource } from '../../../testing/fixtures';
import { framesOf, withSeekTable, zstdFrame } from '../../../testing/zstd';
import { describeTrace } from '../../trace/summary';
import { loadTrace } from '../load-trace';
import { RunIndex } from '../run-index';
import { toJsonLines } from './documents';
import { linesOfChunks, linesOfSource } from './lines';
import { chunksOf, readRanges } from './source';

const lines = exampleLines().slice(0, 14);
const clean = `${lines.join('\n')}\n`;
const records = lines.map((line) => JSON.parse(line));
const pretty = JSON.stringify(records, null, 2);
const utf16 = (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');

async function contentsOf(file) {
  const run = await indexOf(file);
  const traces = [];
  for (const id of await run.matching('')) traces.push(describeTrace(loadTrace(await run.record(id), id)));
  return { traces, skipped: (await run.info()).skipped.map(({ cause }) => cause) };
}

const { traces: expected } = await contentsOf(clean);

test.each([
  ['gzip', gzipSync(clean)],
  ['gzip members, joined in mid-line', Buffer.concat([gzipSync(clean.slice(0, 100)), gzipSync(clean.slice(100))])],
  ['zstd', zstdFrame(Buffer.from(clean))],
  ['zstd frames', Buffer.concat(framesOf(clean, 7000).map(([frame]) => frame))],
  ['seekable zstd', withSeekTable(framesOf(clean, 7000))],
  ['a BOM, CRLF and blank lines', `\ufeff${lines.join('\r\n \r\n')}`],
  ['UTF-16', utf16(clean)],
  ['big-endian UTF-16', utf16(clean).swap16()],
  ['UTF-16 with no BOM', utf16(clean).subarray(2)],
  ['an array on one line', JSON.stringify(records)],
  ['an indented array', `\ufeff${pretty}`],
  ['indented records', records.map((record) => JSON.stringify(record, null, '\t')).join('\n')],
  ['an indented array in UTF-16 in gzip', gzipSync(utf16(pretty))],
  ['bare NaN and Infinity', clean.replaceAll('"traces":', '"x":[NaN, -Infinity,Infinity],"traces":')],
])("%s gives the clean file's traces", async (_name, file) => {
  expect(expected).toHaveLength(14);
  expect(await contentsOf(file)).toEqual({ traces: expected, skipped: [] });
});

test.each([
  ['a log line above lines', `[INFO] {started}\n${clean}`, 14, 'not JSON: it starts "[INFO] {started}"'],
  ['a log line above an array', `[INFO] "wrote\n${pretty}`, 14, 'record 1: not JSON'],
  ['old Mac line ends', clean.toString().replaceAll('\n', '\r'), 0, 'its lines end in a carriage return alone'],
  ['an array that is cut off', pretty.slice(0, -500), 13, 'record 14: the last line is cut off'],
  ['gzip that is cut off', gzipSync(clean).subarray(0, -150), 13, 'the gzip data is cut off or corrupt'],
  [
    'zstd that is cut off',
    Buffer.concat(framesOf(clean, 1000).map(([frame]) => frame)).subarray(0, -150),
    13,
    'the zstd data is cut off or corrupt',
  ],
  ['a pickle', Buffer.of(0x80, 4, 0x95, 1, 2), 0, 'the pickle cannot be read at byte 3: it is cut off'],
  ['a PyTorch file', zipSync({ 'r/data.pkl': Buffer.of(0x80, 2) }), 0, 'it is cut off'],
  ['another zip', zipSync({ 'a.txt': Buffer.from('a') }), 0, 'not an Inspect log'],
  ['a zip that is cut off', zipSync({ 'header.json': Buffer.from('{}') }).subarray(0, 50), 0, 'has no directory'],
  ['zstd that wants 2 GiB', Buffer.of(0x28, 0xb5, 0x2f, 0xfd, 0, 0xa8, 1, 0, 0), 0, 'window of over 128 MiB'],
  ['endless junk', gzipSync('\n'.repeat(5_000_000)), 0, '100,000 lines in a row hold no record'],
])('%s is named, and the rest loads', async (_name, file, readable, cause) => {
  expect(await contentsOf(file)).toEqual({
    traces: expected.slice(0, readable),
    skipped: [expect.stringContaining(cause)],
  });
});

describe('seekable zstd', () => {
  const frames = framesOf(clean, 2000);

  test('opening one episode reads only its frames', async () => {
    const source = memorySource(withSeekTable(frames));
    const reads = [];
    const run = new RunIndex('run', {
      name: 'run',
      configs: [],
      traces: [{ ...source, read: (...range) => reads.push(range) && source.read(...range) }],
    });
    await run.ready();
    reads.length = 0;
    await run.record(expected[5].id);
    const start = Buffer.byteLength(lines.slice(0, 5).join('\n')) + 1;
    const [first, last] = [start, start + Buffer.byteLength(lines[5]) - 1].map((offset) => Math.floor(offset / 2000));
    expect(reads.map(([from]) => from / frames[0][0].length)).toEqual(
      Array.from({ length: last - first + 1 }, (_, step) => first + step),
    );
  });

  test('a corrupt frame loses only the records in it', async () => {
    const { traces, skipped } = await contentsOf(
      withSeekTable(frames.with(9, [Buffer.alloc(frames[9][0].length, 0xff), 2000])),
    );
    expect(skipped).toEqual([expect.stringContaining('this part of the file is corrupt')]);
    expect(traces.length).toBeGreaterThanOrEqual(12);
    expect(expected).toEqual(expect.arrayContaining(traces));
  });
});

test('lines and their offsets are the same whatever the size of the reads', async () => {
  const line = fc.string({ unit: fc.constantFrom('a', 'é', '\u2028', '\r', ' ') });
  const property = fc.asyncProperty(fc.array(line), fc.integer({ min: 1, max: 9 }), async (written, step) => {
    const whole = memorySource(`${written.join('\n')}.`);
    for (const batches of [linesOfSource(whole), linesOfChunks(chunksOf(whole, 0, whole.size, step))]) {
      const found = [];
      for await (const batch of batches) {
        for (const { start, end, bytes } of batch) {
          expect(Buffer.from(bytes)).toEqual(await whole.read(start, end));
          found.push(Buffer.from(bytes).toString());
        }
      }
      expect(found).toEqual(`${written.join('\n')}.`.split('\n'));
    }
  });
  await fc.assert(property, { seed: 8 });
});

test('any array of objects becomes its items, however it is indented and cut', async () => {
  const items = fc.array(fc.dictionary(fc.string(), fc.jsonValue()), { minLength: 1 });
  const property = fc.asyncProperty(
    items,
    fc.nat(3),
    fc.integer({ min: 1, max: 40 }),
    fc.boolean(),
    async (values, indent, step, holdsSamples) => {
      const source = memorySource(
        JSON.stringify(
          holdsSamples ? { eval: { samples: [1] }, samples: values, reductions: [] } : values,
          null,
          indent,
        ),
      );
      const parts = [];
      for await (const part of toJsonLines(chunksOf(source, 0, source.size, step), {
        preamble: 0,
        recordsKey: holdsSamples ? 'samples' : undefined,
      }))
        parts.push(part);
      const header = holdsSamples ? [{ eval: { samples: [1] }, samples: [] }] : [];
      expect(Buffer.concat(parts).toString()).toBe(
        [...header, ...values].map((value) => `${JSON.stringify(value)}\n`).join(''),
      );
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 200 });
});

test('lines near each other take one read, without what lies between them', async () => {
  const bytes = Buffer.from(`a\nother\nb\nc\n${'x'.repeat(100_000)}\nd`);
  const ranges = ['a', 'b', 'c', 'd'].map((line) => [bytes.indexOf(line), bytes.indexOf(line) + 1]);
  for (const contiguous of [true, false]) {
    let reads = 0;
    const read = async (start, end) => {
      reads++;
      return bytes.subarray(start, end);
    };
    expect(Buffer.from(await readRanges({ read, contiguous }, ranges)).toString()).toBe('a\nb\nc\nd');
    expect(reads).toBe(contiguous ? 2 : 4);
  }
});
