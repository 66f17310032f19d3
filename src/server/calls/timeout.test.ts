import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { withTimeout } from './timeout';

const untilAborted = async (signal) => signal.aborted || (await once(signal, 'abort')).length > 0;

test('a timeout fires after garbage collection', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const waiting = withTimeout(100, new AbortController().signal, untilAborted);
  await nextTurn();
  collect();
  expect(await waiting).toBe(true);
});

test("the caller's signal ends the work, whether it aborts before or during it", async () => {
  const caller = new AbortController();
  const during = withTimeout(3_600_000, caller.signal, untilAborted);
  caller.abort();
  expect([await during, await withTimeout(3_600_000, caller.signal, untilAborted)]).toEqual([true, true]);
});
