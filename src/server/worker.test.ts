import { createRequire } from 'node:module';
import { expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '../testing/processes';
import { UsageError } from './usage-error';
import { startWorker } from './worker';

const packaged = (path) => JSON.stringify(createRequire(import.meta.url).resolve(path));
const WORKER = `
  const { expose, proxy } = require(${packaged('comlink')});
  const nodeEndpoint = require(${packaged('comlink/dist/umd/node-adapter.js')});
  expose({
    open: () => proxy({ add: (a, b) => a + b, hang: () => new Promise(() => {}) }),
    refuse() { throw Object.assign(new Error('no such file'), { name: 'UsageError' }); },
    crash: () => void setImmediate(() => { throw new Error('out of luck'); }),
  }, nodeEndpoint(require('node:worker_threads').parentPort));
`;

test("a worker's errors keep their class, and its death rejects the calls under way and later ones", async () => {
  const file = `${tempFolder({ 'worker.cjs': WORKER })}/worker.cjs`;
  const { remote, calls, stop } = startWorker(file, ({ message }) => new Error(`It died: ${message}`));
  onTestFinished(stop);
  const opened = calls.watch(await remote.open());
  expect(await opened.add(1, 2)).toBe(3);
  await expect(remote.refuse()).rejects.toBeInstanceOf(UsageError);

  const hanging = expect(opened.hang()).rejects.toThrow('It died: out of luck');
  await remote.crash().catch(() => undefined);
  await hanging;
  await expect(opened.add(1, 2)).rejects.toThrow('It died: out of luck');
});
