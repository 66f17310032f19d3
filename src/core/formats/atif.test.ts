import { expect, test } from 'vitest';
import { imported, outline, problemPaths, traceOf } from '../../testing/inspection';
import { RECORDS } from '../../testing/records';
import { setIn } from '../support/json';
import { summarise } from '../trace/summary';

const { atif } = RECORDS;

test('steps whose prompts extend each other are one branch, and an embedded sub-agent is a trace of its own', () => {
  const [main, sub] = imported(atif).traces;
  expect(outline(main)).toEqual(['user Q', 'assistant* One 1,2,3', 'tool 2', 'assistant* Two 4,5,6']);
  expect(main.nodes[1].message.toolCalls).toEqual([{ id: 'c1', name: 'add', arguments: '{"a":1}' }]);
  expect(summarise(main)).toMatchObject({ id: 's1', reward: null, forks: 0, sampled: 3, meanLogprob: 0 });
  expect(sub).toMatchObject({ id: 's1.1', agent: 'sub', episode: main.episode });
});

test('a compaction starts a new root, and copied context is not a turn', () => {
  const steps = [
    ...atif.steps.slice(0, 2),
    { source: 'system', message: 'Summary', extra: { context_management: { boundary: 'replace' } } },
    { source: 'agent', message: 'Old', is_copied_context: true },
    { source: 'agent', message: 'New' },
  ];
  const trace = traceOf({ ...atif, steps });
  expect(outline(trace).slice(2)).toEqual(['tool 2', 'system Summary', 'assistant Old', 'assistant* New']);
  expect(trace.nodes[3].parent).toBeNull();
});

test.each([
  [['metrics', 'logprobs'], [-1, -2], 'steps[1].metrics.logprobs'],
  [
    ['observation', 'results', 0, 'subagent_trajectory_ref'],
    [{ trajectory_path: 'sub.json' }],
    'steps[1].observation.results[0].subagent_trajectory_ref',
  ],
])('%s that cannot be used is reported', (path, value, reported) => {
  expect(problemPaths(traceOf(setIn(atif, ['steps', 1, ...path], value)))).toEqual([reported]);
});
