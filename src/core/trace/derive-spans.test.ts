import { expect, test } from 'vitest';
import { graphScenarios, qwen3 } from '../../testing/fixtures';
import { readConversation } from '../protocols/turns';
import { toUtf8 } from '../support/bytes';
import { deriveSpans } from './derive-spans';

const rendered = graphScenarios().flatMap(({ name, turns }) =>
  turns
    .filter(({ response }) => response.training_metadata?.message_spans.every(Boolean))
    .map(({ request, response }, turn) => ({ name, turn, request, response })),
);

test.each(rendered)("agrees with the trainer's own renderer on $name, turn $turn", ({ request, response }) => {
  const { messages } = readConversation('chat', request);
  const { message_spans: spans, is_content: flags } = response.training_metadata;
  const derived = deriveSpans(
    messages,
    response.prompt_token_ids.map((id) => qwen3().bytesOf(id)),
  );
  expect(derived.spans.map((span) => span[1])).toEqual(spans.map((span) => span[1]));
  expect(Array.from(derived.isContent, Number).join('')).toEqual(flags.map(Number).join(''));
});

const derive = (messages, template) => deriveSpans(messages, template.split('¦').map(toUtf8));
const user = (content) => ({ role: 'user', content });

test('text that is also a role name or part of a marker is found in the body', () => {
  const template = '<|im_start|>¦user¦\n¦user¦<|im_end|>¦\n¦<|im_start|>¦assistant¦\n';
  expect([...derive([user('user')], template).isContent]).toEqual([0, 0, 0, 1, 0, 0, 0, 0, 0]);
});

test.each([
  [
    'Llama 3',
    '<|begin_of_text|>¦<|start_header_id|>¦user¦<|end_header_id|>¦\n\n¦Hi¦<|eot_id|>¦<|start_header_id|>¦assistant',
    7,
  ],
  ['Gemma', '<bos>¦<start_of_turn>¦user¦\n¦Hi¦<end_of_turn>¦\n¦<start_of_turn>¦model¦\n', 7],
  ['DeepSeek', '<｜begin▁of▁sentence｜>¦<｜User｜>¦Hi¦<｜Assistant｜>¦<think>', 3],
  ['Mistral', '<s>¦[INST]¦ Hi¦[/INST]', 4],
])('cuts a %s prompt before its generation prompt', (_family, template, end) => {
  expect(derive([user('Hi')], template).spans).toEqual([[0, end]]);
});

test('a message that is not in the prompt gets no span', () => {
  expect(derive([user('Gone'), user('Hi')], '<|user|>¦Hi¦<|assistant|>').spans).toEqual([null, [0, 2]]);
});

test("a role's name may be several tokens, as in SmolLM2", () => {
  const turn = (role, text) => ['<|im_start|>', ...role, '\n', text, '<|im_end|>', '\n'];
  const pieces = [...turn(['user'], 'Hi'), ...turn(['ass', 'istant'], 'Yes'), '<|im_start|>', 'ass', 'istant', '\n'];
  const messages = [
    { role: 'user', content: 'Hi' },
    { role: 'assistant', content: 'Yes' },
  ];
  const { spans, isContent } = deriveSpans(
    messages,
    pieces.map((piece) => Buffer.from(piece)),
  );
  expect(spans).toEqual([
    [0, 6],
    [6, 13],
  ]);
  expect(pieces.filter((_piece, position) => isContent[position])).toEqual(['Hi', 'Yes', '<|im_end|>']);
});
