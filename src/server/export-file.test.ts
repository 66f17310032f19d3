import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { tempFolder } from '../testing/processes';
import { checkDestination, writeWhole } from './export-file';

function linkedRun() {
  const home = tempFolder({ 'run/traces.jsonl': '', 'storage/step_1/traces.jsonl': '', 'run-2/notes': '' });
  symlinkSync(`${home}/storage/step_1`, `${home}/run/step_1`);
  symlinkSync(`${home}/run`, `${home}/alias`);
  symlinkSync(`${home}/run/traces.jsonl`, `${home}/link.jsonl`);
  return home;
}

test.each([
  ['run/traces.jsonl', 'run/traces.jsonl'],
  ['link.jsonl', 'run/traces.jsonl'],
  ['run/..new.csv', 'run'],
  ['alias/new.csv', 'run'],
  ['run/new.csv', 'alias'],
  ['storage/step_1/traces.jsonl', 'run'],
])('refuses to write %s when %s is open', async (out, input) => {
  const home = linkedRun();
  await expect(checkDestination(`${home}/${out}`, `${home}/${input}`)).rejects.toThrow('never written to');
});

test('names a missing folder, and a folder given as the file', async () => {
  const home = linkedRun();
  await expect(checkDestination(`${home}/none/a.csv`, `${home}/run`)).rejects.toThrow('no such file or folder');
  await expect(checkDestination(`${home}/run-2`, `${home}/run`)).rejects.toThrow('the name of a file');
});

test('replaces a file only with a whole one', async () => {
  const home = linkedRun();
  const destination = await checkDestination(`${home}/run-2/notes`, `${home}/run`);
  async function* chunks(text, failure) {
    yield Buffer.from(text);
    if (failure) throw failure;
  }
  await writeWhole(destination, chunks('whole'));
  await expect(writeWhole(destination, chunks('half', new Error('broke')))).rejects.toThrow('broke');
  expect(readFileSync(destination.path, 'utf8')).toBe('whole');
  expect(readdirSync(`${home}/run-2`)).toEqual(['notes']);
});
