import { expect, test } from 'vitest';
import { chatToMessages, messagesToChat } from './convert';

const IMAGE = 'data:image/png;base64,AAAA';
const schema = { type: 'object', properties: {} };

const chat = {
  model: 'm',
  max_tokens: 9,
  temperature: 0,
  own_field: { a: 1 },
  stop: ['END'],
  tools: [{ type: 'function', function: { name: 'f', description: 'd', parameters: schema } }],
  tool_choice: 'required',
  messages: [
    { role: 'system', content: 'Be brief.' },
    {
      role: 'user',
      content: [
        { type: 'text', text: 'Look' },
        { type: 'image_url', image_url: { url: IMAGE } },
      ],
    },
    {
      role: 'assistant',
      content: null,
      reasoning_content: 'Hm',
      tool_calls: ['a', 'b'].map((id) => ({ id, type: 'function', function: { name: 'f', arguments: '{"x":1}' } })),
    },
    { role: 'tool', tool_call_id: 'a', content: 'one' },
    { role: 'tool', tool_call_id: 'b', content: 'two' },
  ],
};

test('a conversation with tools, images and reasoning goes there and back unchanged', () => {
  const there = chatToMessages(chat);
  expect(there.lost).toEqual([]);
  expect(there.body).toMatchObject({
    system: 'Be brief.',
    stop_sequences: ['END'],
    tool_choice: { type: 'any' },
    tools: [{ input_schema: schema }],
  });
  expect(there.body.messages.map(({ content }) => content.map((block) => block.type))).toEqual([
    ['text', 'image'],
    ['thinking', 'tool_use', 'tool_use'],
    ['tool_result', 'tool_result'],
  ]);
  expect(messagesToChat(there.body)).toEqual({ body: chat, lost: [] });
});

test('what Messages cannot hold is listed', () => {
  const { body, lost } = chatToMessages({ messages: [], n: 2, seed: 1, logprobs: true });
  expect(body).toEqual({ messages: [], max_tokens: 1024 });
  expect(lost.map(({ what }) => what)).toEqual(['n', 'seed', 'logprobs', expect.stringContaining('max_tokens')]);
});

test('what Chat cannot hold is listed, and marked where it changes the question', () => {
  const { body, lost } = messagesToChat({
    thinking: { type: 'enabled', budget_tokens: 2000 },
    tools: [{ type: 'web_search_20250305', name: 'web_search' }],
    messages: [
      { role: 'assistant', content: [{ type: 'thinking', thinking: 'Hm', signature: 's' }] },
      {
        role: 'user',
        content: [
          { type: 'document' },
          { type: 'tool_result', tool_use_id: 'a', content: [{ type: 'image', source: { type: 'url', url: 'u' } }] },
        ],
      },
    ],
  });
  expect(body.chat_template_kwargs).toEqual({ enable_thinking: true, thinking: true });
  expect(body.messages.map(({ role }) => role)).toEqual(['assistant', 'tool', 'user', 'user']);
  expect(lost.map(({ what, essential }) => [what, essential])).toEqual([
    ['document blocks', true],
    ['thinking signatures', false],
    ['the server-side tool web_search_20250305', true],
    ['thinking.budget_tokens', false],
  ]);
});
