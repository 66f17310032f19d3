import { expect, test } from 'vitest';
import { findForks } from '../../../core/trace/forks';
import { exampleTrace, read } from '../../../testing/fixtures';
import { bushyEpisode } from '../../../testing/generate';
import { layOutGraph, shapesOf } from './layout';

const layOut = (trace) => layOutGraph(trace, findForks(trace));

test('with 200 branches, each node is drawn once and no connector crosses a bar', () => {
  const [trace] = read(bushyEpisode('bushy', 200, 5)).traces;
  const { lanes } = layOut(trace);
  expect(new Set(lanes.map((lane) => lane.branch)).size).toBe(200);
  expect(lanes.flatMap((lane) => lane.bars.map((bar) => bar.node)).sort((a, b) => a - b)).toEqual([
    ...trace.nodes.keys(),
  ]);
  const crossings = lanes.flatMap(({ parentLane = Infinity, bars }, lane) =>
    lanes.slice(parentLane + 1, lane).filter((between) => between.bars[0].start < bars[0].start),
  );
  expect(crossings).toEqual([]);
});

test('without tokens the axis counts messages', () => {
  expect(layOut(exampleTrace('eval_no_token_ids'))).toMatchObject({ unit: 'message', extent: 5 });
});

test('a long run of slivers merges, and separates again when zoomed', () => {
  const bars = Array.from({ length: 2000 }, (_, node) => ({ node, start: node * 10, end: node * 10 + 10 }));
  expect(shapesOf(bars, 0, 20_000, 50, () => true).map((shape) => shape.messages)).toEqual([
    ...Array(12).fill(160),
    80,
  ]);
  expect(shapesOf(bars, 105, 195, 1, () => true)).toHaveLength(10);
});
