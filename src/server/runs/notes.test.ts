import { appendFileSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parquetReadObjects } from 'hyparquet';
import { expect, test } from 'vitest';
import { openSelection } from '../../cli/open-run';
import { Notebook, readNotes, writeNotes } from '../../core/runs/notes';
import { graphOf } from '../../core/trace/graph';
import { anchorOf, describeMarks, findAnchor } from '../../core/trace/notes';
import { Sequence } from '../../core/trace/sequence';
import { exampleTrace, projectPath, read } from '../../testing/fixtures';
import { jsonLines } from '../../testing/generate';
import { jsonLinesIn, tempFolder } from '../../testing/processes';
import { testServer } from '../../testing/servers';
import { fileNotes, notesFileOf } from './notes-file';

const VERSION_1 = readFileSync(projectPath('src/testing/fixtures/notes-v1.json'), 'utf8');

const rollout = (id, token_ids = [1, 2, 3, 4, 5, 6]) => ({ id, token_ids, mask: [0, 0, 1, 1, 1, 1], reward: 1 });
const note = (id) => ({ id, text: id, time: 0 });
const newRun = () => tempFolder({ 'rollouts.jsonl': jsonLines([rollout('a'), rollout('b')]) });

async function serve(path, stored, dataDir = tempFolder()) {
  const server = await testServer({ paths: [path], dataDir });
  const base = `/api/runs/${server.runs[0].id}`;
  const file = notesFileOf(dataDir, server.runs[0].id);
  if (stored !== undefined) {
    mkdirSync(join(dataDir, 'notes'));
    writeFileSync(file, stored);
  }
  const get = (route) => server.send('GET', base + route);
  const json = (route) => server.json(base + route);
  return { dataDir, file, get, json, change: (change) => server.send('PATCH', `${base}/notes`, change) };
}

const DESCRIBED = {
  labels: ['reward-hack', 'flagged'],
  notes: [
    { text: 'It starts here.\n="<b>é</b>"', node: 1, offset: 1, start: 3, end: 5, quote: ' two tokens', stale: false },
    { text: 'Ask about the grader.', node: null, offset: null, start: null, end: null, quote: null, stale: false },
  ],
};

test('version 1 opens whole, is written the same, and goes into every export', async () => {
  expect(JSON.parse(writeNotes(readNotes(VERSION_1, 'file')))).toEqual(JSON.parse(VERSION_1));
  const { get, json } = await serve(newRun(), VERSION_1);
  expect(await json('/matching?filter=label:reward-hack')).toEqual(['a']);
  const text = async (format) => (await get(`/export?format=${format}`)).text();
  expect(jsonLinesIn(await text('samples')).map(({ marks }) => marks)).toEqual([DESCRIBED, undefined]);
  expect(jsonLinesIn(await text('verifiers')).map(({ traces }) => traces[0].info.tokenloupe_marks)).toEqual([
    DESCRIBED,
    undefined,
  ]);
  expect(await text('csv')).toContain(
    `"reward-hack flagged","on tokens 3–4: It starts here.\n'=""<b>é</b>""\non the rollout: Ask about the grader."\r\n`,
  );
  const rows = await parquetReadObjects({ file: await (await get('/export?format=parquet')).arrayBuffer() });
  expect([rows[0].labels, JSON.parse(rows[0].notes)]).toEqual(['reward-hack flagged', DESCRIBED.notes]);
  expect(rows.at(-1)).toMatchObject({ trace: 'b', labels: null, notes: null });
});

test.each([
  ['later', '{"version": 2, "marks": {}}', 'version 2, which needs a later Tokenloupe'],
  ['cut', VERSION_1.slice(0, 200), 'not valid JSON'],
  ['empty', '', 'not valid JSON'],
  ['misshapen', VERSION_1.replace('"start": 3', '"start": "3"'), 'rollouts[0].notes[0].tokens.start'],
  ['extended', VERSION_1.replace('"trace"', '"by": "me", "trace"'), 'unknown key "by"'],
])('a %s file is refused and left alone, and the run still opens', async (_kind, stored, cause) => {
  const { file, get, json, change } = await serve(newRun(), stored);
  const refused = await (await change({ trace: 'b', add: { labels: ['x'] } })).json();
  for (const { error } of [refused, await json('/notes'), await json('/matching?filter=label:x')]) {
    expect(error.message).toContain(file);
    expect(error.message).toContain(cause);
  }
  expect(readFileSync(file, 'utf8')).toBe(stored);
  expect(jsonLinesIn(await (await get('/export?format=samples&ticket=t')).text())).toHaveLength(2);
  expect((await json('/export/t')).remarks).toEqual([expect.stringContaining('Labels and notes are left out')]);
});

test('a label that a filter could not name is refused', async () => {
  const { change } = await serve(newRun());
  for (const label of ['', 'two words', 'None'])
    expect((await change({ trace: 'a', add: { labels: [label] } })).status).toBe(400);
});

test('writers that share a file lose nothing, even when they edit one note', async () => {
  const file = notesFileOf(tempFolder(), 'recording-a/b');
  const writers = [0, 1, 2].map(() => new Notebook(fileNotes(file), () => {}));
  await writers[0].change({ trace: 'a', add: { notes: [note('old')] } });
  const edit = (writer, i) =>
    writer.change({ trace: 'a', add: { labels: [`l${i}`], notes: [note(`n${i}`)] }, remove: { notes: [note('old')] } });
  await Promise.all([...writers.map(edit), ...writers.map(edit)]);
  const [{ labels, notes }] = await writers[1].read();
  expect([labels.toSorted(), notes.map(({ text }) => text).sort()]).toEqual([
    ['l0', 'l1', 'l2'],
    ['n0', 'n1', 'n2'],
  ]);
});

test.each([
  ['folder', 'run/rollouts.jsonl', 'run', 'moved', 'moved/rollouts.jsonl'],
  ['file', 'first.jsonl', 'first.jsonl', 'renamed.jsonl', 'renamed.jsonl'],
])(
  'labels follow a renamed %s that has grown, and stay off what takes its place',
  async (_kind, file, from, to, moved) => {
    const lines = (first) => jsonLines([rollout(undefined, [first, 2, 3, 4, 5, 6]), rollout(undefined)]);
    const root = tempFolder({ [file]: lines(7) });
    const { dataDir, json, change } = await serve(join(root, from));
    const [, trace] = await json('/matching');
    await change({ trace, add: { labels: ['kept'] } });
    expect(readdirSync(root, { recursive: true }).sort()).toEqual([...new Set([from, file])]);

    renameSync(join(root, from), join(root, to));
    appendFileSync(join(root, moved), jsonLines([rollout(undefined)]));
    mkdirSync(join(root, file, '..'), { recursive: true });
    writeFileSync(join(root, file), lines(8));
    const select = (path) => openSelection(join(root, path), { dataDir, filter: 'label:kept' });
    await expect(select(from)).rejects.toThrow('no rollout matches');
    expect((await select(to)).ids).toEqual([trace]);
  },
);

test('a note is found on its own branch, and never on other tokens', () => {
  const trace = exampleTrace('reasoning_dropped');
  for (const [branch, leaf] of graphOf(trace).leaves.entries()) {
    const sequence = Sequence.ofBranch(trace, branch);
    const anchor = anchorOf(sequence, { start: 2, end: sequence.length });
    // Node numbers can change with the tokenizer.
    expect(findAnchor(trace, { ...anchor, node: 99 }).lastNode).toBe(leaf);
  }
  const [marks] = readNotes(VERSION_1, 'file');
  const [described] = describeMarks(read(rollout('a', [9, 2, 3, 4, 5, 6])).traces[0], marks).notes;
  expect(described).toMatchObject({ text: DESCRIBED.notes[0].text, node: null, start: null, stale: true });
});
