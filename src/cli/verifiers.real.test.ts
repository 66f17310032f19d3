import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { summarise } from '../core/trace/summary';
import { launchApp, launchLlama } from '../testing/processes';
import { callsOf, causesOf, evaluate, expectShownAsCounted, messageGraph } from '../testing/verifiers';

let llama;
let proxy;
let runs;
afterAll(() => Promise.all([llama?.stop(), proxy?.stop()]));

beforeAll(async () => {
  llama = await launchLlama();
  proxy = await launchApp(['--upstream', `llama=${llama.url}`]);
  runs = await evaluate(proxy, { passive: { base_url: `${proxy.url}/proxy/llama/v1` } });
}, 300_000);

describe('the evaluation client', () => {
  test.each([
    ['chat', [null, 0, 1, 2], []],
    ['parts', [null, 0, 1, 2], []],
    ['streamed', [null, 0, 1, 2], []],
    ['think', [null, 0, 1, 2], []],
    ['tool', [null, 0, 1, 2], []],
    ['retry', [null, 0, 0], ['retry']],
    ['edit', [null, 0, 0, 2, 3], ['history_edited']],
    ['strip', [null, 0, 0, 2, 3], ['reasoning_stripped_by_client']],
    ['subagent', [null, 0, null, 2, 3], ['subagent']],
    ['tools_withdrawn', [null, 0, null, 2], ['tools_changed']],
    ['refused', [null, 0], []],
    ['finalize_fails', [null, 0], []],
  ])('and the recording have the same graph for %s', (task, parents, causes) => {
    const { own, recorded } = runs.passive.tasks[task];
    expect(own.nodes.map(({ parent }) => parent)).toEqual(parents);
    expect(messageGraph(recorded)).toEqual(messageGraph(own));
    expect(callsOf(recorded)).toEqual(callsOf(own));
    expect([causesOf(own), causesOf(recorded)]).toEqual([causes, causes]);
  });

  test('fails a rollout whose call was refused, as the recording does, and one whose environment raised', () => {
    const { refused, finalize_fails } = runs.passive.tasks;
    expect(callsOf(refused.recorded).at(-1).status).toBe(400);
    expect(refused.recorded.ok).toBe(false);
    expect(summarise(refused.own)).toMatchObject({ ok: false, outcome: 'ProviderError', reward: null });
    expect(summarise(finalize_fails.own)).toMatchObject({ ok: false, outcome: 'EnvError' });
  });
});

test('`show` gives the rewards, turns and branches that verifiers counted', () => {
  expectShownAsCounted(runs.passive, 11);
});
