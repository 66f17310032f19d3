import { crc32 } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { jsonLines, makeEpisode, makeNode } from '../../testing/generate';
import { assistant, completion, user } from '../../testing/proxy';
import { SMALL_RUN_BYTES } from './indexer';
import { loadTrace } from './load-trace';
import { RunIndex } from './run-index';

const FLAT = { column: 'order', descending: false, grouped: false, filter: '' };
const nodes = [makeNode(undefined, 'user', 6), makeNode(0, 'assistant', 108)];
const episodes = (...ids) => jsonLines(ids.map((id) => makeEpisode(id, nodes)));
/** Makes a run large enough to be outlined and cached. */
const padding = jsonLines([{ ...makeEpisode('padding', nodes), note: 'x'.repeat(SMALL_RUN_BYTES) }]);

/** Files in memory, with a cache that lasts from one `open` to the next. */
function memoryFolder(contents) {
  const files = new Map();
  let clock = 0;
  let cached;
  const folder = {
    files,
    /** By path, how many more reads succeed. */
    readsLeft: new Map(),
    write: (path, text) => files.set(path, { bytes: Buffer.from(text), modified: ++clock }),
    async open(follows = false) {
      const cache = {
        read: async () => cached,
        async write(parts) {
          cached = Buffer.concat(parts);
        },
      };
      const run = new RunIndex(
        'run',
        { name: 'run', traces: await relist(), configs: [], relist },
        { cache, checksum: crc32 },
        follows,
      );
      await run.ready();
      return run;
    },
  };
  const relist = async () =>
    [...files.keys()].sort().map((path) => ({
      name: path,
      path,
      size: files.get(path).bytes.length,
      modified: files.get(path).modified,
      async read(start, end) {
        const left = folder.readsLeft.get(path) ?? Infinity;
        if (left <= 0) throw new Error('input/output error');
        folder.readsLeft.set(path, left - 1);
        return files.get(path).bytes.subarray(start, end);
      },
    }));
  folder.write('padding.jsonl', padding);
  for (const [path, text] of Object.entries(contents)) folder.write(path, text);
  return folder;
}

const rowsOf = async (run) => (await run.rows(FLAT, 0, Infinity)).rows.filter(({ id }) => id !== 'padding');
const idsOf = async (run) => (await rowsOf(run)).map(({ id }) => id);
const skippedIn = async (run) => (await run.info()).skipped.map(({ file, cause }) => `${file}: ${cause}`);

test('an outlined row claims no token figure that was not read', async () => {
  const run = await memoryFolder({ 'a.jsonl': episodes('a') }).open();
  expect(await rowsOf(run)).toMatchObject([{ turns: 1, tokens: null, sampled: null, meanLogprob: null }]);
  expect((await run.info()).unmeasured).toBe(2);
});

test.each([0, 1, 2])('a file that fails after %i reads is read again, by this index and by the next', async (reads) => {
  const folder = memoryFolder({ 'a.jsonl': episodes('a'), 'b.jsonl': episodes('b') });
  folder.readsLeft.set('b.jsonl', reads);
  const run = await folder.open();
  expect([await idsOf(run), await skippedIn(run)]).toEqual([['a'], ['b.jsonl: input/output error']]);
  folder.readsLeft.clear();
  const next = await folder.open();
  await run.refresh();
  for (const each of [next, run]) expect([await idsOf(each), await skippedIn(each)]).toEqual([['a', 'b'], []]);
});

test('a read error while measuring keeps the rows, which are measured once the file can be read', async () => {
  const folder = memoryFolder({ 'a.jsonl': episodes('a', 'b') });
  const run = await folder.open();
  folder.readsLeft.set('a.jsonl', 0);
  await run.measured();
  expect([await idsOf(run), await skippedIn(run)]).toEqual([['a', 'b'], ['a.jsonl: input/output error']]);
  folder.readsLeft.clear();
  const next = await folder.open();
  await next.measured();
  expect([await rowsOf(next), await skippedIn(next)]).toMatchObject([[{ tokens: 114 }, { tokens: 114 }], []]);
});

test('rollouts keep their ids when their file is renamed, or rotated out by a new one', async () => {
  const folder = memoryFolder({ 'm.jsonl': episodes('a', 'b', 'a') });
  const ids = await idsOf(await folder.open());
  expect(ids).toEqual(['a', 'b', 'a~3']);

  folder.files.set('n.jsonl', folder.files.get('m.jsonl'));
  folder.files.delete('m.jsonl');
  expect(await idsOf(await folder.open())).toEqual(ids);

  folder.files.set('k.jsonl', folder.files.get('n.jsonl'));
  folder.write('n.jsonl', episodes('c'));
  const run = await folder.open();
  expect([await idsOf(run), (await run.record('a~3')).file]).toEqual([[...ids, 'c'], 'k.jsonl']);
});

test('an edit of the same length is found although the file has also grown', async () => {
  const withScore = (score) => episodes('a') + episodes('b').replace('"score":1', `"score":${score}`) + episodes('c');
  const rewardsOf = async (run) => (await rowsOf(run)).map(({ reward }) => reward);
  const folder = memoryFolder({ 'a.jsonl': withScore(1) });
  const run = await folder.open();
  folder.write('a.jsonl', withScore(7) + episodes('d'));
  await run.refresh();
  expect(await rewardsOf(run)).toEqual([1, 7, 1, 1]);
  expect(await rewardsOf(await folder.open(true))).toEqual([1, 7, 1, 1]);
});

test('a file that has only grown keeps its measured rows', async () => {
  const folder = memoryFolder({ 'a.jsonl': `${episodes('a')}\n${episodes('b')}` });
  const run = await folder.open();
  await run.measured();
  folder.write('a.jsonl', `${episodes('a')}\n${episodes('b', 'c')}`);
  await run.refresh();
  expect((await rowsOf(run)).map(({ tokens }) => tokens)).toEqual([114, 114, null]);
});

test('a rescan with repeated ids looks at each id a few times, and keeps them all', async () => {
  const names = Array.from({ length: 500 }, (_, each) => `r${each}`);
  const folder = memoryFolder({ 'a.jsonl': episodes(...names, ...names) });
  const run = await folder.open();
  const ids = await idsOf(run);
  const { table } = run.store;
  let looks = 0;
  table.ids = new Proxy(table.ids, { get: (target, key) => ++looks && target[key] });
  folder.write('a.jsonl', episodes(...names, ...names.toReversed()));
  await run.refresh();
  expect(looks).toBeLessThan(10 * ids.length);
  expect(await idsOf(run)).toEqual(ids);
});

test.each(['followed', 'cached'])('logged calls join by previous_response_id in a %s file', async (how) => {
  const call = (id, previous_response_id, more) => ({
    request: { input: `Q${id}`, previous_response_id },
    response: { id, object: 'response', status: 'completed', output: [{ ...assistant(`A${id}`), type: 'message' }] },
    ...more,
  });
  const rows = [call('a'), call('x', 'unseen'), call('b', 'a'), call('c', 'b', { reward: 1 }), call('d', 'a')];
  const folder = memoryFolder({ 'a.jsonl': jsonLines(rows.slice(0, 3)) });
  let run = await folder.open();
  folder.write('a.jsonl', jsonLines(rows));
  if (how === 'cached') run = await folder.open();
  else await run.refresh();
  expect(await rowsOf(run)).toMatchObject([
    { id: 'a', turns: 4, forks: 1, reward: 1 },
    { id: 'x', turns: 1 },
  ]);
  const { nodes, problems } = loadTrace(await run.record('a'), 'a');
  expect(nodes.map(({ message }) => message.content).join(' ')).toBe('Qa Aa Qb Ab Qc Ac Qd Ad');
  expect([nodes.map(({ parent }) => parent), problems]).toEqual([[null, 0, 1, 2, 3, 4, 1, 6], []]);
  expect(loadTrace(await run.record('x'), 'x').problems).toMatchObject([{ path: 'previous_response_id' }]);
});

describe('logged calls that name a session', () => {
  const call = (session, turn, more = {}) => {
    const earlier = Array.from({ length: turn }, (_, each) => [assistant(`${session}${each}`), user('Go on')]).flat();
    const request = { messages: [user('Q'), ...earlier] };
    return { session, request, response: completion({ content: `${session}${turn}` }), ...more };
  };
  const figuresOf = async (run) =>
    (await rowsOf(run)).map(({ id, turns, forks, reward }) => [id, turns, forks, reward]);

  test('join into one rollout, however the sessions are interleaved', async () => {
    const failed = { ...call('a', 1), response: undefined, error: { message: 'Timed out' } };
    const log = jsonLines([
      { session: 'b', task: 'sum', step: 2, metrics: { level: 1 } },
      call('a', 0, { task: 'sum', step: 2, reward: 0.5 }),
      call(undefined, 0),
      call('b', 0),
      failed,
      call('a', 1, { reward: 1 }),
      call('a', 2, { reward: null }),
      { session: 'b', reward: 0, metrics: { tests: 3 } },
    ]);
    const run = await memoryFolder({ 'a.jsonl': log, 'b.jsonl': jsonLines([call('a', 0)]) }).open();
    expect(await rowsOf(run)).toMatchObject([
      { id: 'b', turns: 1, reward: 0, group: '2/sum', metrics: { level: 1, tests: 3 } },
      { id: 'a', turns: 3, forks: 0, reward: 1, group: '2/sum', ok: true },
      { id: 'chatcmpl-1', turns: 1, reward: null },
      { id: 'a~4', turns: 1, reward: null },
    ]);
    const { nodes, calls } = loadTrace(await run.record('a'), 'a');
    expect(nodes.map(({ message }) => message.content)).toEqual(['Q', 'a0', 'Go on', 'a1', 'Go on', 'a2']);
    expect(calls.map(({ error }) => error?.message)).toEqual([undefined, 'Timed out', undefined, undefined]);
    expect(await skippedIn(run)).toEqual([]);
  });

  test.each(['followed', 'cached'])('go on in a %s file that grows by any number of bytes', async (how) => {
    const rows = [call('a', 0), call('b', 0), call('a', 1), call('c', 0), call('c', 1), call('a', 2, { reward: 1 })];
    const log = jsonLines(rows);
    const lineEnds = [...log.matchAll(/\n/g)].map(({ index }) => index);
    const folder = memoryFolder({ 'a.jsonl': log.slice(0, lineEnds[0] + 1) });
    let run = await folder.open();
    for (const end of lineEnds.slice(1).flatMap((newline) => [newline - 9, newline, newline + 1])) {
      folder.write('a.jsonl', log.slice(0, end));
      if (how === 'cached') run = await folder.open();
      else await run.refresh();
    }
    expect(await figuresOf(run)).toEqual([
      ['a', 3, 0, 1],
      ['b', 1, 0, null],
      ['c', 2, 0, null],
    ]);
    expect(loadTrace(await run.record('c'), 'c').calls).toHaveLength(2);

    folder.write('a.jsonl', jsonLines([call('c', 0)]));
    await run.refresh();
    expect(await figuresOf(run)).toEqual([['c', 1, 0, null]]);
  });
});
