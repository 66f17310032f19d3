import { expect, test } from 'vitest';
import { column, outline, problemPaths, traceOf } from '../../../testing/inspection';
import { RECORDS } from '../../../testing/records';
import { setIn } from '../../support/json';
import { Sequence } from '../../trace/sequence';
import { summarise } from '../../trace/summary';

const row = RECORDS['verifiers-v0'];
const withTokens = (path, value) => setIn(row, ['trajectory', 1, 'tokens', ...path], value);

test('a trajectory is cut by its attribution, also where a bridged prompt counts only its new messages', () => {
  const trace = traceOf(row);
  expect(outline(trace)).toEqual([
    'user Q 1,2',
    'assistant* One 3,4,5',
    'user Again 6',
    'assistant* Two 7,8,9',
    'user Unseen',
  ]);
  expect(column(trace, 'logprobs')).toEqual([null, null, null, -1, 0, null, null, null, -2]);
  expect(summarise(trace)).toMatchObject({ sampled: 3, advantage: 0.5, forks: 0, problems: 0 });
});

test('a prompt that was tokenised differently forks, and its branch holds exactly its own ids', () => {
  const trace = traceOf(withTokens(['prompt_ids', 3], 40));
  expect([...Sequence.ofBranch(trace, 1).tokenIds()]).toEqual([1, 2, 3, 40, 5, 6, 7, 8, 9]);
});

test.each([
  [['completion_logprobs'], [-1]],
  [['completion_mask'], [1]],
  [['prompt_attribution', 'message_indices'], Array(7).fill(5)],
])('a %s that does not fit is reported', (path, value) => {
  expect(problemPaths(traceOf(withTokens(path, value)))).toEqual([`trajectory[1].tokens.${path.join('.')}`]);
});

test('an unreadable trajectory leaves the transcript', () => {
  const trace = traceOf(setIn(row, ['trajectory', 1, 'prompt'], 5));
  expect(summarise(trace)).toMatchObject({ turns: 2, tokens: 0, problems: 1 });
});

test('the oldest rows have tool calls as JSON text, metrics at the top, and an id that is the example’s', () => {
  const calls = ['{"id":"a","function":{"name":"f","arguments":"{}"}}', '{"id":"b","name":"g","arguments":"{ }"}'];
  const old = { id: 3, prompt: 'Q', completion: [{ role: 'assistant', tool_calls: calls }], reward: 1, num_turns: 1 };
  const sampling_args = { max_tokens: null, temperature: 0, extra_body: { top_k: 5 } };
  const trace = traceOf(old, [{ env: 'math', model: 'm', sampling_args }]);
  expect(trace.nodes[1].message.toolCalls).toMatchObject([{ name: 'f' }, { name: 'g', arguments: '{ }' }]);
  expect(trace).toMatchObject({ id: 'line-1', model: 'm', episode: { env: 'math', task: 'task 3' } });
  expect(trace.metrics).toEqual({ num_turns: 1 });
  expect(trace.calls[0].sampling).toEqual({ temperature: 0, top_k: 5 });
});

test('a failed row has no reward, and a cut one is truncated', () => {
  const failed = { ...row, trajectory: null, completion: null, reward: null, error: { error: 'ModelError' } };
  expect(summarise(traceOf(failed))).toMatchObject({ reward: null, ok: false, outcome: 'ModelError', turns: 0 });
  expect(summarise(traceOf({ ...row, is_truncated: true })).truncated).toBe(true);
});
