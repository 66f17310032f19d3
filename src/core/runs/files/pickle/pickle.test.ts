import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { unzipSync, zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { DUMP_CHECKS, recordsIn } from '../../../../testing/dumps';
import { projectPath } from '../../../../testing/fixtures';
import { parseJson } from '../../../support/json';

const ROOT = projectPath('src/testing/fixtures/torch');
const pickle = (body) => Buffer.from(`\x80\x02${body}.`, 'latin1');
const text = (value) => `\x8c${String.fromCharCode(value.length)}${value}`;
const entriesOf = (name) => unzipSync(readFileSync(`${ROOT}/${name}`));

test.each(Object.entries(DUMP_CHECKS))('%s', (_name, check) => check(ROOT));

test('a dump that was zipped again with compression reads the same', async () => {
  const original = await recordsIn(readFileSync(`${ROOT}/values-2.pt`));
  expect(await recordsIn(zipSync(entriesOf('values-2.pt')))).toEqual(original);
});

test('a call is only described', async () => {
  const [record] = await recordsIn(pickle(`]cos\nsystem\n${text('false')}\x85Ra`));
  expect(JSON.parse(record)).toEqual({ $class: 'os.system', $args: ['false'] });
});

test('a cycle, and nesting that is too deep, are marked', async () => {
  expect(await recordsIn(pickle(']]q\x00h\x00aa'))).toEqual(['["<refers to itself>"]']);
  expect((await recordsIn(pickle(`]N${'\x85'.repeat(50_000)}a`)))[0]).toMatch(/^\[{64}"<nested too deeply>"/);
});

test.each([
  ['a leap in the memo', ']r\xff\xff\xff\x7f', 'memo entry 2147483647 is out of order'],
  ['a length beyond the file', '\x8e\xff\xff\xff\xff\xff\xff\xff\x7f', 'it is cut off'],
  ['a value that doubles 60 times', `]N${'q\x00h\x00\x86'.repeat(60)}a`, 'repeats its shared values too many times'],
  ['a checkpoint', `}${text('model')}Ns`, 'holds no list of rollouts: found keys model'],
  ['no samples', `}${text('samples')}]s`, 'holds no samples'],
])('%s is refused', (_name, body, cause) => expect(recordsIn(pickle(body))).rejects.toThrow(cause));

test('a tensor whose storage is cut short costs only its own record', async () => {
  const entries = { ...entriesOf('slime/train_data/7.pt'), '7/data/0': new Uint8Array(8) };
  const [first, second] = await recordsIn(zipSync(entries, { level: 0 }));
  expect(first.message).toBe('an array of shape [16] reaches beyond its data');
  expect(JSON.parse(second).sample.tokens).toHaveLength(16);
});

test.each(['values-2.pt', 'values-5.pt', 'miles/train_data/7_0.pt'])('damage to %s gives JSON or a cause', (file) => {
  const entries = entriesOf(file);
  const name = Object.keys(entries).find((each) => each.endsWith('data.pkl'));
  const edit = fc.tuple(fc.nat(entries[name].length), fc.nat(2), fc.array(fc.nat(255), { maxLength: 2 }));
  const damage = fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 3 }), async (edits) => {
    const bytes = [...entries[name]];
    // Most edits keep the length, or few would get past the parser.
    for (const [position, shift, put] of edits) bytes.splice(position, put.length + Number(!shift), ...put);
    const archive = zipSync({ ...entries, [name]: Uint8Array.from(bytes) }, { level: 0 });
    for (const record of await recordsIn(archive).catch((error) => [error])) {
      if (typeof record === 'string') parseJson(record);
      else expect(record.message).toMatch(/^(the pickle cannot be read at|this pickle holds|this dump|an array of)/);
    }
  });
  return fc.assert(damage, { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? 60) });
});
