import type { Server } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';

const LONGEST_WAIT_MS = 50;

/**
 * Gives what a request should wait for, so that the connections that came with it are accepted first. Node accepts one
 * in each turn of its loop, and a turn grows with each stream, so the last of a batch would otherwise wait for seconds.
 */
export function acceptFirst(server: Server): () => Promise<void> | undefined {
  let accepted = 0;
  let accepting: Promise<void> | undefined;
  async function untilNoneWaits(): Promise<void> {
    const deadline = performance.now() + LONGEST_WAIT_MS;
    await nextTurn();
    for (let before = 0; before !== accepted && performance.now() < deadline; await nextTurn()) before = accepted;
    accepting = undefined;
  }
  server.on('connection', () => {
    accepted++;
    accepting ??= untilNoneWaits();
  });
  return () => accepting;
}
