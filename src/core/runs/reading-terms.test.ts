import { expect, test } from 'vitest';
import { indexOf, qwen3 } from '../../testing/fixtures';
import { jsonLines } from '../../testing/generate';

const [HELLO, WORLD, IM_END] = [9707, 1879, 151645];
const call = (name) => ({ id: name, type: 'function', function: { name, arguments: '{}' } });
const chat = (id, prompt, content, ...tools) => ({
  id,
  step: 1,
  reward: tools.length,
  messages: [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: prompt },
    { role: 'assistant', content, tool_calls: tools.map(call) },
  ],
});
const ROLLOUTS = [
  chat('waits', 'Hello?', 'Wait, let me CHECK.'),
  chat('reads', 'Let me check', 'Done', 'read', 'read', 'bash'),
  chat('marked', 'Go', '<tool_call>\n{"name": "read_file", "arguments": {}}\n</tool_call>'),
  { id: 'ids', step: 2, reward: 0, token_ids: [WORLD, HELLO, WORLD, IM_END], mask: [0, 1, 1, 1] },
];

async function open(vocabulary, rollouts = ROLLOUTS) {
  const run = await indexOf(jsonLines(rollouts));
  run.decodeWith(async () => ({ vocabulary }));
  return run;
}

test.each([
  ['text:"let me check"', ['waits']],
  ['text:"hello world"', ['ids']],
  ['text:im_end', []],
  ['text~/^wait/', []],
  ['text~/^wait|world$/i', ['waits', 'ids']],
  ['-text:done step:1', ['waits', 'marked']],
  ['tool:read', ['reads']],
  ['tool:READ_FILE,bash', ['reads', 'marked']],
  ['tool:none', ['waits', 'ids']],
])('%s asks about what the model wrote', async (filter, ids) => {
  expect(await (await open(qwen3())).matching(filter)).toEqual(ids);
});

test.each([
  ['text:hello', [], 1],
  ['-text:hello', ['waits', 'reads', 'marked'], 1],
  ['tool:none', ['waits'], 1],
  ['text:hello or step:2', ['ids'], 0],
])('ids without a tokenizer pass neither a term nor its opposite: %s', async (filter, ids, undecided) => {
  const run = await open(undefined);
  expect([await run.matching(filter), (await run.select(filter)).undecided]).toEqual([ids, undecided]);
});

test('a pattern that would backtrack for ever ends, and one that RE2 lacks is refused', async () => {
  const run = await open(undefined, [chat('long', 'Go', `${'a'.repeat(5000)}!`)]);
  expect(await run.matching('text~/^(a+)+$/')).toEqual([]);
  await expect(run.matching('text~/a(?=!)/')).rejects.toThrow('is not an RE2 pattern');
});

test('a rollout counts once under each tool that it calls', async () => {
  const run = await open(undefined);
  await run.readAllFor('', [], 'tool');
  const { values, undecided } = await run.breakdown('tool', '');
  expect(values.map(({ value, rollouts, reward }) => [value, rollouts, reward])).toEqual([
    ['bash', 1, 3],
    ['read', 1, 3],
    ['read_file', 1, 0],
    [null, 1, 0],
  ]);
  expect(undecided).toBe(1);
});

test('a preview has the start of what the user asked and the end of the reply, in whole characters', async () => {
  const rollouts = [...ROLLOUTS, chat('long', `a${'🙂'.repeat(500)}`, `${'🙂'.repeat(500)}z`)];
  expect(await (await open(qwen3(), rollouts)).previews(['waits', 'ids', 'long'])).toEqual([
    { prompt: 'Hello?', reply: 'Wait, let me CHECK.' },
    { prompt: 'world', reply: 'Hello world' },
    { prompt: `a${'🙂'.repeat(199)}…`, reply: `…${'🙂'.repeat(299)}z` },
  ]);
  expect(await (await open(undefined)).previews(['ids'])).toEqual([{ prompt: null, reply: null }]);
});
