import { crc32 } from 'node:zlib';
import { zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { indexOf, memorySource } from '../../../testing/fixtures';
import { RECORDS } from '../../../testing/records';
import { zstdFrame } from '../../../testing/zstd';
import { importRecord } from '../../formats';
import { loadTrace } from '../load-trace';
import { RunIndex } from '../run-index';

const header = { ...RECORDS['inspect-log'], samples: undefined };
const sampleOf = (uuid) => ({ ...RECORDS['inspect-sample'], uuid });
const entry = (value) => Buffer.from(JSON.stringify(value, null, 2));
const log = (level) =>
  Buffer.from(
    zipSync(
      {
        'samples/1.json': entry(sampleOf('one')),
        'samples/2.json': entry(sampleOf('two')),
        'header.json': entry(header),
      },
      { level },
    ),
  );

test('each sample of a zipped Inspect log is read with its header', async () => {
  const run = await indexOf(log(6));
  expect(await run.matching('')).toEqual(['one', 'two']);
  expect(loadTrace(await run.record('two'), 'two').episode.env).toBe('quiz');
  expect((await run.search('Again', '', 0)).hits).toMatchObject([{ trace: 'one' }, { trace: 'two' }]);
});

test('an entry that fails its checksum is named, and the others load', async () => {
  const bytes = log(0);
  bytes.write('"eno"', bytes.indexOf('"one"'));
  const run = new RunIndex('run', { name: 'run', traces: [memorySource(bytes)], configs: [] }, { crc32 });
  expect(await run.matching('')).toEqual(['two']);
  expect((await run.info()).skipped).toMatchObject([{ cause: expect.stringContaining('samples/1.json is corrupt') }]);
});

test('a sample and header that version 0.1 saved in a replay still read as one', async () => {
  const saved = JSON.stringify({ tokenloupe_record: sampleOf('two'), beside: [header] });
  const { bytes } = await (await indexOf(log(6))).record('two');
  expect(importRecord(Buffer.from(saved), 'line-3')).toEqual(importRecord(bytes, 'line-3'));
});

test('a zstd entry is read', async () => {
  const sample = entry(sampleOf('one'));
  const bytes = Buffer.from(
    zipSync({ 'header.json': entry(header), 'samples/1.json': zstdFrame(sample) }, { level: 0 }),
  );
  const directoryEntry = bytes.lastIndexOf('PK\x01\x02');
  bytes.writeUInt16LE(93, directoryEntry + 10);
  bytes.writeUInt32LE(sample.length, directoryEntry + 24);
  expect(await (await indexOf(bytes)).matching('')).toEqual(['one']);
});
