import { EventEmitter } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { acceptFirst } from './accept-first';

/** Accepts one connection in each turn, as Node does, and gives how many came before the first one's request went on. */
async function acceptedBeforeRequest(connections, msPerTurn) {
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
  const server = new EventEmitter();
  const accepting = acceptFirst(server);
  expect(accepting()).toBeUndefined();
  let accepted = 0;
  let first;
  while (accepted < connections) {
    clock.mockReturnValue(++accepted * msPerTurn);
    server.emit('connection');
    first ??= accepting().then(() => accepted);
    await nextTurn();
  }
  return first.finally(() => clock.mockRestore());
}

test('a request waits for the connections behind it, but not for an endless stream of them', async () => {
  expect(await acceptedBeforeRequest(200, 0.1)).toBe(200);
  expect(await acceptedBeforeRequest(200, 10)).toBeLessThan(10);
});
