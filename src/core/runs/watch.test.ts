import { expect, onTestFinished, test, vi } from 'vitest';
import { watchRuns } from './watch';

test('tells of the first listing, a change, a failure and the recovery, each once', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const revisions = [1, 1, 2, 'fails', 'fails', 2, 2];
  const told = [];
  let looks = 0;
  const list = async () => {
    const revision = revisions[looks++];
    if (revision === 'fails') throw new Error('gone');
    return [{ id: 'a', revision }];
  };
  const watching = watchRuns(
    list,
    () => told.push(looks - 1),
    () => looks === revisions.length,
  );
  await vi.runAllTimersAsync();
  await watching;
  expect(told).toEqual([0, 2, 3, 5]);
});

test('rests longer when listings keep being slow, but not after one slow listing', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const durations = [3000, 10, 5000, 200, 200, 10];
  const rests = [];
  let endedAt;
  const list = async () => {
    if (endedAt !== undefined) rests.push(performance.now() - endedAt);
    await new Promise((done) => setTimeout(done, durations.shift()));
    endedAt = performance.now();
    return [];
  };
  const watching = watchRuns(list, vi.fn(), () => !durations.length);
  await vi.runAllTimersAsync();
  await watching;
  expect(rests).toEqual([400, 400, 400, 2000, 2000]);
});
