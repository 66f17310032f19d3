import { expect, test } from 'vitest';
import { read } from '../../../testing/fixtures';
import { openFile } from '../../../testing/parquet-files';
import { joinLines } from '../../runs/files/source';
import { toUtf8 } from '../../support/bytes';
import { wholeText } from '../../trace/message';
import { totalReward } from '../../trace/trace';
import { importRecord } from '..';
import { messagesChoice } from '.';

const user = { role: 'user', content: 'Q' };
const reply = (content) => ({ role: 'assistant', content });
const chat = [user, reply('A')];
const said = ({ nodes }) => nodes.map(({ message }) => `${message.role}: ${wholeText(message)}`);
const withChoice = (record, key) =>
  importRecord(joinLines([record, messagesChoice(key)].map((line) => toUtf8(JSON.stringify(line)))), 'line-1');

test.each([
  ['an indented array', JSON.stringify(chat, null, 2), 1],
  ['an array a line', `${JSON.stringify(chat)}\n${JSON.stringify(chat)}\n`, 2],
  ['an array of arrays', JSON.stringify([chat, chat]), 2],
  ['an indented array of arrays', JSON.stringify([chat, chat], null, 1), 2],
  [
    'a first message that fills the head',
    JSON.stringify([{ content: 'Q', x: '"'.repeat(70_000), ...user }, chat[1]]),
    1,
  ],
  ['records that have a role of their own', JSON.stringify([{ role: 'pirate', history: chat }, { traj: chat }]), 2],
  ['a nested key', JSON.stringify({ result: { log: chat } }), 1],
  ['JSON text', JSON.stringify({ messages: JSON.stringify(chat) }), 1],
  ['a list beside its own start', JSON.stringify({ first: [user], copy: chat, all: chat }), 1],
  ['a reply after its prompt', JSON.stringify({ prompt: [user], answer: [chat[1]] }), 1],
  ['other words', '[{"role": "human", "text": "Q"}, {"role": "model", "parts": [{"text": "A"}]}]', 1],
])('%s opens as conversations', async (_name, file, count) => {
  const { traces, skipped } = await openFile(file);
  expect([traces.map(said), skipped]).toEqual([Array(count).fill(['user: Q', 'assistant: A']), []]);
});

test('a data set of prompts is no chat log', () => {
  expect(read({ prompt: [user], reward_model: {} }).skipped).toEqual([expect.stringContaining('not a rollout')]);
});

test('ShareGPT gives its system prompt, tools, calls and results', () => {
  const turns = { human: 'Q', function_call: '{"name": "add", "arguments": {"a": 1}}', observation: '2', gpt: 'Two' };
  const conversations = Object.entries(turns).map(([from, value]) => ({ from, value }));
  const [trace] = read({ conversations, system: 'S', tools: '[{"name": "add"}]' }).traces;
  expect(said(trace)).toEqual(['system: S', 'user: Q', 'assistant: add({"a":1})', 'tool: 2', 'assistant: Two']);
  expect(trace.tools).toMatchObject([{ name: 'add' }]);
});

test('parts with a value give their text, and one of unknown shape is kept and reported', () => {
  const odd = { type: 'sketch', strokes: [1] };
  const values = { reasoning: 'Hm', text: 'A', tool_call: '{"name": "add", "arguments": {}}' };
  const parts = Object.entries(values).map(([type, value]) => ({ type, value }));
  const [trace] = read({ traj: [user, reply([...parts, odd])] }).traces;
  expect(trace.nodes[1].message).toMatchObject({
    reasoning: 'Hm',
    content: [{ text: 'A' }, { type: 'other', value: odd }],
    toolCalls: [{ name: 'add' }],
  });
  expect(trace.problems).toMatchObject([{ path: 'traj[1].content[3]', message: expect.stringContaining('unknown') }]);
});

test('a reward and a task are read where they are plainly named', () => {
  const [trace] = read({ task_id: 0, task: { goal: 'G' }, reward: 0, score: 9, step: 2, traj: chat }).traces;
  expect([totalReward(trace), trace.episode]).toMatchObject([0, { task: '0', step: 2, group: '2/0' }]);
  expect(totalReward(read({ cost: 3, traj: chat }).traces[0])).toBeNull();
});

test('of two readings none is guessed, and the flag chooses', () => {
  const record = { chosen: chat, rejected: [user, reply('B')] };
  expect(read(record).skipped).toEqual([expect.stringMatching(/"chosen" and "rejected".*--messages-key KEY/)]);
  expect(said(withChoice(record, 'rejected').traces[0])).toEqual(['user: Q', 'assistant: B']);
  expect(withChoice(record, 'best').skipped).toEqual([expect.stringContaining('no messages under "best"')]);
  expect(read({ ...record, messages: chat }).traces[0].problems[0].message).toContain('"messages" and "rejected"');
});

test('a bad message is named by its own key', () => {
  expect(read({ history: [...chat, 3] }).skipped).toEqual(['history[2]: expected an object, found 3']);
});
