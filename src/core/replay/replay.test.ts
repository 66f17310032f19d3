import { describe, expect, test } from 'vitest';
import { exampleLines, exampleTrace, read } from '../../testing/fixtures';
import { alignMessages } from '../compare/align-messages';
import { changesBetween } from '../compare/token-diff';
import { replyNode } from '../trace/commit';
import { Sequence } from '../trace/sequence';
import { emptyTrace } from '../trace/trace';
import { idsBefore } from './exact-ids';
import { stepFrom, timeIn, timelineOf, traceAt } from './playback';
import { temperatureWarning, verdictOf } from './verdict';

const tokens = (ids, more) => ({ ids: Int32Array.from(ids), ...more });
const replyOf = (completion, call) => ({
  ...emptyTrace('t'),
  nodes: [replyNode(completion)],
  calls: [{ node: 0, ...call }],
});

describe('playback', () => {
  test('every example grows one step at a time into itself', () => {
    for (const trace of exampleLines()
      .flatMap((line) => read(JSON.parse(line)).traces)
      .filter(({ nodes }) => nodes.length)) {
      const timeline = timelineOf(trace);
      let [time, sampled] = [0, 0];
      while (time < timeline.length) {
        time = stepFrom(timeline, time, 'token', 1);
        const now = traceAt(trace, timeline, time).trace.nodes.reduce(
          (total, { mask }) => total + (mask?.filter(Boolean).length ?? 0),
          0,
        );
        expect([0, 1]).toContain(now - sampled);
        sampled = now;
      }
      expect(traceAt(trace, timeline, time).trace.nodes).toEqual(trace.nodes);
    }
  });

  test('it says how its pace is known, and tells tool time from model time', () => {
    const trace = exampleTrace('tool_calls');
    const timeline = timelineOf(trace);
    const [first, second] = trace.calls;
    expect([timeline.pacing, timelineOf({ ...trace, calls: [] }).pacing]).toEqual(['calls', 'invented']);
    expect(timeline.segments[1]).toEqual({
      kind: 'tool',
      start: expect.closeTo(first.end - first.start, 3),
      end: expect.closeTo(second.start - first.start, 3),
    });
    expect(timeIn(timeline, 'model') + timeIn(timeline, 'tool') + timeIn(timeline, 'wait')).toBeCloseTo(
      timeline.length,
    );
  });

  test('recorded frame times are used as they are', () => {
    const exchange = {
      streamed: true,
      frames: [
        { at: 10, output: 0 },
        { at: 900, output: 2 },
        { at: 950, output: 1 },
      ],
    };
    const { pacing, steps } = timelineOf(replyOf(tokens([1, 2, 3]), { start: 100, end: 101, exchange }));
    expect([pacing, [...steps[0]].map((time) => time.toFixed(3))]).toEqual(['frames', ['0.900', '0.900', '0.950']]);
  });
});

describe('verdicts', () => {
  const gapped = replyOf(tokens([1, 4], { missing: { count: 3, gaps: [{ offset: 1 }, { offset: 2 }] } }));
  const against = (ids) => verdictOf(gapped, { mode: 'resend', node: 0, notes: [], tokens: tokens(ids) });

  test('tokens that a stream left out are no difference, but more than were left out are', () => {
    expect([against([1, 2, 3, 4, 5]).same, against([1, 2, 3, 4, 5, 6]).same, against([9, 4]).firstDifference]).toEqual([
      true,
      false,
      0,
    ]);
  });

  test('ids after a gap are never offered as a prefix', () => {
    const trace = { ...gapped, nodes: [{ ...gapped.nodes[0], provenance: undefined }] };
    expect([idsBefore(trace, 0, 1), idsBefore(trace, 0, 2)]).toEqual([Int32Array.of(1), undefined]);
  });

  test('logprobs taken after temperature are recognised, and raw ones raise nothing', () => {
    const raw = [0.6, 0.4].map(Math.log);
    const warning = (recorded) => {
      const trace = replyOf(
        tokens([1], {
          logprobs: Float64Array.of(recorded),
          alternatives: [raw.map((logprob, rank) => ({ tokenId: rank + 1, logprob }))],
        }),
        { sampling: { temperature: 0.5 } },
      );
      trace.nodes[0].values.scoredLogprobs = Float64Array.of(raw[0]);
      return temperatureWarning(trace, 0);
    };
    expect([warning(Math.log(0.36 / 0.52)), warning(raw[0]), warning(-3)]).toEqual([
      expect.stringContaining('look scaled by temperature 0.5'),
      undefined,
      expect.stringContaining('If its logprobs'),
    ]);
  });
});

test('branches align by message, and chance matches inside a change are not marked equal', () => {
  const trace = exampleTrace('reasoning_dropped');
  const pairs = alignMessages(Sequence.ofBranch(trace, 0), Sequence.ofBranch(trace, 1));
  expect(pairs.map(({ left, right, same }) => [left?.nodeId, right?.nodeId, same])).toEqual([
    [0, 0, true],
    [1, 1, true],
    [2, 3, false],
    [undefined, 4, false],
    [undefined, 5, false],
  ]);
  expect(changesBetween([...'>a3b91c391|'], [...'>391|.']).map(({ left, right }) => [left, right])).toEqual([
    [
      [1, 7],
      [1, 1],
    ],
    [
      [11, 11],
      [5, 6],
    ],
  ]);
});
