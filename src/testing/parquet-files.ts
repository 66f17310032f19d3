import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { loadTrace } from '../core/runs/load-trace';
import { RunIndex } from '../core/runs/run-index';
import { describeTrace } from '../core/trace/summary';
import { memorySource } from './fixtures';

/** The traces of one file, read in the order that `arrange` gives, and what was skipped. */
export async function openFile(content, name = 'file', arrange = (ids) => ids) {
  const run = new RunIndex('run', { name, traces: [memorySource(content, name)], configs: [] }, {}, false);
  const traces = [];
  for (const id of arrange(await run.matching(''))) traces.push(loadTrace(await run.record(id), id));
  return { traces, skipped: (await run.info()).skipped.map(({ cause }) => cause) };
}

/** What must hold of the files that `peers/write_parquet.py` writes. `folder` gives where they are. */
export function testParquetFiles(folder) {
  const open = (name, arrange) => openFile(readFileSync(`${folder()}/${name}`), name, arrange);

  test.each(['snappy', 'zstd', 'gzip'])("pyarrow's %s file gives every value, in any order", async (codec) => {
    const order = Array.from({ length: 24 }, (_, place) => (place * 13 + 5) % 24);
    const { traces, skipped } = await open(`${codec}.parquet`, (ids) => order.map((n) => ids[n]));
    expect(skipped).toEqual([]);
    expect(
      traces.map(({ id, nodes, rewards, metrics, problems }) => ({
        id,
        ids: nodes.flatMap(({ tokenIds }) => [...tokenIds]),
        logprobs: [...nodes[1].values.logprobs],
        prompt: nodes[0].message.content,
        reward: rewards.reward?.score,
        metrics,
        problems,
      })),
    ).toEqual(
      order.map((n) => ({
        id: `r${n}`,
        ids: Array.from({ length: (n % 7) + 2 }, (_, k) => n * 10 + k),
        logprobs: Array.from({ length: (n % 7) + 1 }, (_, k) => -(k + 1) / 4),
        prompt: n % 3 ? '' : `é${n}`,
        reward: n % 5 === 4 ? undefined : n / 2,
        metrics: { size: n },
        problems: [],
      })),
    );
  });

  test('another codec is named', async () => {
    expect((await open('brotli.parquet')).skipped).toEqual([
      'this Parquet file is compressed with BROTLI; write it with snappy, zstd or gzip',
    ]);
  });

  test("ART's log gives choices, exchanges, further histories and failed groups", async () => {
    const { traces, skipped } = await open('art/trajectories/val/0003.parquet');
    const [choices, exchanges, histories, failed] = traces;
    expect([skipped, traces.flatMap(({ problems }) => problems)]).toEqual([[], []]);
    expect(traces.map((trace) => describeTrace(trace))).toMatchObject([
      { reward: 1, turns: 1, branches: [{ tokens: 3, sampled: 1 }] },
      { reward: 0.5, turns: 2, branches: [{ tokens: 5, sampled: 2 }] },
      { reward: 0, turns: 2, branches: [{ sampled: 1 }, { sampled: 1 }] },
      { reward: null, ok: false },
    ]);
    expect(choices).toMatchObject({ metrics: { correct: 1 }, episode: { step: 3, split: 'eval', group: 'eval/3/0' } });
    expect(choices.nodes.at(-1).values.logprobs.at(-1)).toBe(-0.5);
    expect(exchanges.episode).toEqual(choices.episode);
    expect(histories.episode).toMatchObject({ task: 'french', group: 'eval/3/1' });
    expect(histories.nodes.filter(({ sampled }) => sampled).map(({ message }) => message.content)).toEqual([
      'Deux',
      'Ok',
    ]);
    expect(failed.episode.errors).toMatchObject([{ message: 'too slow' }]);
  });
}
