import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { exampleEpisode, read } from '../../../testing/fixtures';
import { setIn } from '../../support/json';
import { valueAt } from '../../trace/node';
import { describeTrace, summarise } from '../../trace/summary';

function changed(name, change) {
  const episode = exampleEpisode(name);
  change(episode.traces[0], episode);
  return read(episode);
}

describe('every older shape gives the same trace', () => {
  // Each step undoes one upstream change, newest first, on top of the steps before it.
  const steps = {
    'no task, group or run on the episode': ({ task: _task, group: _group, run, ...episode }) => {
      episode.traces[0].run = { type: run.type, id: run.id, step: run.work.step };
      return episode;
    },
    'env as a string, and timing.generation': (episode) => {
      const { agent, ...timing } = episode.traces[0].timing;
      Object.assign(episode.traces[0], { timing: { ...timing, generation: agent }, version: 4 });
      return { ...episode, env: episode.env.id };
    },
    'plain rewards and a flat agent': (episode) => {
      const [trace] = episode.traces;
      trace.rewards = Object.fromEntries(
        Object.entries(trace.rewards).map(([name, { score, weight }]) => [name, score * weight]),
      );
      trace.agent = trace.agent.config;
      return episode;
    },
    'a bare trace without ok': ({ traces: [{ ok: _ok, ...trace }] }) => trace,
    'finish reason and usage on the node': ({ calls, agent: _agent, version: _version, ...trace }) => {
      for (const { node, finish_reason, usage } of calls) Object.assign(trace.nodes[node], { finish_reason, usage });
      return trace;
    },
    'task as its own data': (trace) => ({ ...trace, task: trace.task.data }),
  };

  test.each(Object.keys(steps))('%s', (last) => {
    const [current] = read(exampleEpisode('word_problem_0')).traces;
    const applied = Object.values(steps).slice(0, Object.keys(steps).indexOf(last) + 1);
    const [old] = read(applied.reduce((record, step) => step(record), exampleEpisode('word_problem_0'))).traces;
    expect(describeTrace(old)).toEqual(describeTrace(current));
    expect([old.problems, old.episode.task, old.episode.step, old.phases]).toEqual([
      [],
      'word_problem_0',
      1,
      current.phases,
    ]);
    expect(old.calls[0].usage).toEqual(current.calls[0].usage);
  });
});

test('later fields are read, nulls are absent, and unknown keys do no harm', () => {
  const [trace] = changed('word_problem_0', ({ nodes, calls }, episode) => {
    Object.assign(episode.traces[0], {
      mm_token_type_id_map: { 151655: 1 },
      surprise: [{}],
      stop_condition: 'compaction_failed',
    });
    Object.assign(nodes[0], { parent: null, advantages: null, tools: [{ name: 'bash' }] });
    Object.assign(nodes[2], {
      trainer_logprobs: nodes[2].logprobs.with(1, null),
      entropies: nodes[2].logprobs.map(() => 0.5),
    });
    nodes[2].logprobs[2] = -9999;
    calls[0].usage.cached_input_tokens = 10;
  }).traces;
  expect([trace.problems, trace.mediaTokens, summarise(trace).truncated, trace.calls[0].usage.promptTokens]).toEqual([
    [],
    { 151655: 'image' },
    true,
    59,
  ]);
  const at = (column, offset) => valueAt(trace.nodes[2], column, offset);
  expect([
    at('logprobs', 2),
    at('logprobs', 3),
    at('logprobs', 5),
    at('trainerLogprobs', 4),
    at('entropies', 3),
  ]).toEqual([undefined, 0, undefined, undefined, 0.5]);
});

test.each([
  ['logprobs', ({ nodes }) => nodes[2].logprobs.pop(), /nodes\[2\].logprobs has \d+ entries for \d+ sampled tokens/],
  ['mask', ({ nodes }) => nodes[1].mask.push(false), /nodes\[1\].mask has 13 entries for 12 tokens/],
  ['is_content', ({ nodes }) => nodes[0].is_content.pop(), /is_content has 10 entries for 11 tokens/],
  ['a cycle', ({ nodes }) => Object.assign(nodes[1], { parent: 3 }), /parents form a cycle \(1 → 3 → 2 → 1\)/],
  ['a node that is its own parent', ({ nodes }) => Object.assign(nodes[1], { parent: 1 }), /cycle \(1 → 1\)/],
  ['a parent that does not exist', ({ nodes }) => Object.assign(nodes[1], { parent: 99 }), /99 is not a node/],
  ['a call to no node', ({ calls }) => Object.assign(calls[0], { node: 99 }), /calls\[0\].node 99 is not a node/],
  [
    'a reward of the wrong type',
    (trace) => Object.assign(trace, { rewards: { a: 'high' } }),
    /rewards.a expected a number or/,
  ],
])('%s: the trace opens with every token, and the problem is named', (_name, damage, message) => {
  const [trace] = changed('linear_multi_turn', damage).traces;
  expect(trace.problems.map(({ path, message }) => `${path} ${message}`)).toEqual([expect.stringMatching(message)]);
  expect(summarise(trace).tokens).toBe(105);
});

describe('an episode that failed', () => {
  const errors = [{ type: 'EnvError', message: 'finalize() raised' }];
  const outcomes = (change) =>
    changed('solver_and_judge', change)
      .traces.map(summarise)
      .map(({ ok, outcome }) => ok || outcome);

  test('after its agents ended well fails their rollouts', () => {
    expect(outcomes((_trace, episode) => Object.assign(episode, { ok: false, errors }))).toEqual([
      'EnvError',
      'EnvError',
    ]);
  });

  test('only in an earlier attempt does not', () => {
    expect(outcomes((_trace, episode) => Object.assign(episode, { ok: true, errors }))).toEqual([true, true]);
  });

  test('through one agent leaves the other as it was', () => {
    const failSolver = (trace, episode) => {
      Object.assign(trace, { ok: false, errors: [{ type: 'ProviderError', message: '' }] });
      Object.assign(episode, { ok: false, errors });
    };
    expect(outcomes(failSolver)).toEqual(['ProviderError', true]);
  });
});

test('a root that lists no tools had none, where other roots list theirs', () => {
  const tools = [{ name: 'bash' }];
  const message = { role: 'user', content: 'Hi' };
  const reply = (parent) => ({ parent, sampled: true, message: { role: 'assistant', content: 'Hello' } });
  const toolsByNode = (root) =>
    read({ tools, nodes: [root, reply(0), { message }, reply(2)] }).traces[0].nodes.map((node) => node.tools);
  expect(toolsByNode({ message, tools })).toEqual([tools, undefined, [], undefined]);
  expect(toolsByNode({ message })).toEqual([undefined, undefined, undefined, undefined]);
});

test.each([
  [{ idx: 4, id: 'django-11099', name: 'Fix the regex' }, 'Fix the regex'],
  [{ idx: 4, id: 'django-11099' }, 'django-11099'],
  [{ idx: 4, prompt: 'Fix it.' }, 'task 4'],
])('the task %j is called %s', (data, name) => {
  expect(read({ task: { data }, traces: [{ nodes: [] }] }).traces[0].episode.task).toBe(name);
});

test('logprobs of the wrong length are left out, not shifted onto other tokens', () => {
  expect(
    changed('linear_multi_turn', ({ nodes }) => nodes[2].logprobs.shift()).traces[0].nodes[2].values.logprobs,
  ).toBeUndefined();
});

test("one unreadable trace does not take its episode's others with it", () => {
  const { traces, skipped } = changed('solver_and_judge', ({ nodes }) =>
    Object.assign(nodes[1], { token_ids: 'text' }),
  );
  expect(traces.map((trace) => trace.agent)).toEqual(['judge']);
  expect(skipped).toEqual(['traces[0].nodes[1].token_ids: expected an array of integers, found a string']);
});

test('any value in any field gives a trace or a cause, never a crash', () => {
  const episode = exampleEpisode('bpe_drift');
  const pathsIn = (value, path) => [
    path,
    ...(value && typeof value === 'object'
      ? Object.entries(value)
          .slice(0, Array.isArray(value) && typeof value[0] !== 'object' ? 1 : 99)
          .flatMap(([key, item]) => pathsIn(item, [...path, Array.isArray(value) ? Number(key) : key]))
      : []),
  ];
  const property = fc.property(
    fc.constantFrom(...pathsIn(episode, [])),
    fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.integer({ min: -1, max: 10 })),
    (path, value) => {
      const { traces, skipped, emptyEpisode } = read(setIn(episode, path, value));
      expect(
        traces.map((trace) => [summarise(trace), describeTrace(trace)]).length +
          skipped.length +
          Number(Boolean(emptyEpisode)),
      ).toBeGreaterThan(0);
    },
  );
  fc.assert(property, { seed: 7, numRuns: 2000 });
});
