import { setTimeout } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { expect, onTestFinished, test, vi } from 'vitest';
import { EXPORTERS } from '../../core/export';
import { listen } from '../../testing/fake-upstream';
import { exampleLines, indexOf } from '../../testing/fixtures';
import { jsonLines, longEpisode } from '../../testing/generate';
import { jsonLinesIn } from '../../testing/processes';
import { exportReport, exportRun } from './export-route';

async function serve(run) {
  const app = new Hono()
    .get('/', (c) => exportRun(c, run, async () => ({})))
    .onError((error, c) => c.text(error.message, 400));
  const { url, stop } = await listen(getRequestListener(app.fetch));
  onTestFinished(stop);
  const get = (query, init) => fetch(`${url}/?${new URLSearchParams(query)}`, init);
  return { get, report: async (ticket) => exportReport(ticket) };
}

/** One long rollout, listed far more often than a socket's buffers could hold. */
async function endlessRun() {
  const run = await indexOf(jsonLines([longEpisode('long', 40_000)]));
  const matching = async () => new Array(10_000).fill('long');
  return { notes: async () => [], info: () => run.info(), record: (id) => run.record(id), matching };
}

test('downloads the filtered rollouts, and reports those it left out', async () => {
  const { get, report } = await serve(await indexOf(`${exampleLines().join('\n')}\n`));
  const response = await get({ format: 'samples', filter: 'reward>0.5' });
  expect(response.headers.get('content-disposition')).toBe('attachment; filename="run-export.samples.jsonl"');
  expect(Math.min(...jsonLinesIn(await response.text()).map(({ reward }) => reward))).toBeGreaterThan(0.5);

  await (await get({ format: 'samples', ticket: 'all' })).text();
  expect(await report('all')).toMatchObject({
    done: true,
    remarks: expect.arrayContaining([expect.stringContaining('Left out')]),
  });
  expect(await report('another')).toBeNull();
});

test('refuses an unknown format and an empty selection before any byte', async () => {
  const { get, report } = await serve(await indexOf(`${exampleLines()[0]}\n`));
  expect((await get({ format: 'xml' })).status).toBe(400);
  expect((await get({ format: 'csv', filter: 'reward>99', ticket: 'none' })).status).toBe(400);
  expect((await report('none')).error).toBe('No rollout matches the filter.');
});

test('waits for a slow client, and stops when it leaves', async () => {
  const { get, report } = await serve(await endlessRun());
  const leaving = new AbortController();
  const response = await get({ format: 'samples', ticket: 'slow' }, { signal: leaving.signal });
  const isStill = async () => {
    const { read } = await report('slow');
    await setTimeout(300);
    return (await report('slow')).read === read;
  };
  await expect.poll(isStill).toBe(true);
  expect(response.status).toBe(200);
  leaving.abort();
  await expect.poll(async () => (await report('slow')).error).toBe('The download was cancelled.');
  expect(await isStill()).toBe(true);
  expect((await report('slow')).read).toBeLessThan(200);
});

test('breaks the download when the export fails part way', async () => {
  const exporter = vi.spyOn(EXPORTERS, 'parquet').mockImplementation(async function* () {
    yield Uint8Array.of(1);
    throw new Error('broke');
  });
  onTestFinished(() => exporter.mockRestore());
  const { get, report } = await serve(await endlessRun());
  await expect(get({ format: 'parquet', ticket: 'cut' }).then((response) => response.text())).rejects.toThrow();
  expect((await report('cut')).error).toBe('broke');
});
