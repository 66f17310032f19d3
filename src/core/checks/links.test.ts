import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PLANTED_RUN, qwen3, read } from '../../testing/fixtures';
import { checkTrace } from './check';
import { reportOn } from './explain';
import { atExample, linkParamsOf, openingFinding } from './links';
import { RunCheck } from './run-check';

const traces = readFileSync(`${PLANTED_RUN}/traces.jsonl`, 'utf8')
  .trimEnd()
  .split('\n')
  .flatMap((line) => read(JSON.parse(line)).traces);
const run = new RunCheck(
  traces.map((trace) => checkTrace(trace)),
  {},
);
const findingsOf = (trace) =>
  reportOn(trace, qwen3(), { settings: {}, inRun: run.forRollout(trace.id) }).findings.map(atExample);

test.each(['stock-2-0', 'stock-2-1', 'stock-3-1'])("a step's mismatch opens on the worst token of %s", (id) => {
  const trace = traces.find((each) => each.id === id);
  const { rule, node, offset } = openingFinding(findingsOf(trace), () => false);
  const { logprobs, trainerLogprobs } = trace.nodes[node].values;
  const gaps = Array.from(logprobs, (own, each) => Math.abs(trainerLogprobs[each] - own) || 0);
  expect(rule).toBe('logprob-scale-mismatch');
  expect(offset).toBe(gaps.indexOf(Math.max(...gaps)));
});

test('a rollout opens on the rule asked for, or else on its worst finding, which may be a warning', () => {
  const error = { rule: 'a', severity: 'error', node: 1 };
  const warning = { rule: 'b', severity: 'warning', node: 2 };
  const info = { rule: 'c', severity: 'info', node: 3 };
  expect(openingFinding([error, warning], (rule) => rule === 'b')).toBe(warning);
  expect(openingFinding([warning, info], () => false)).toBe(warning);
  expect(openingFinding([info], () => false)).toBeUndefined();
});

test('a link holds the token, or the call and frame, or the rule', () => {
  expect(linkParamsOf({ rule: 'a', node: 1, offset: 0, frame: 3 })).toEqual({ node: 1, offset: 0 });
  expect(linkParamsOf({ rule: 'a', call: 2, frame: 3 })).toEqual({ view: 'wire', call: 2, frame: 3 });
  expect(linkParamsOf({ rule: 'a', node: 1 })).toEqual({ finding: 'a' });
});
