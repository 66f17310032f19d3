import { expect, test } from 'vitest';
import { capture, chunk, receive, sse } from '../../../testing/captures';

const completionOf = (response) => receive(response).reducer.choices()[0].completion;

test("a real SGLang stream with no parser keeps each logprob on its id, and lacks only those that it didn't send", () => {
  const streamed = completionOf(capture('sglang/chat-stream-multibyte'));
  const whole = completionOf(capture('sglang/chat-multibyte'));
  expect(streamed.ids).toEqual(whole.ids);
  const lost = [99, 109, 151645];
  expect([...streamed.logprobs]).toEqual(
    [...whole.ids].map((id, i) => (lost.includes(id) ? Number.NaN : expect.closeTo(whole.logprobs[i], 4))),
  );
  expect(streamed.pieces).toEqual([...whole.ids].map((id, i) => (lost.includes(id) ? undefined : whole.pieces[i])));
});

/** Each step is a chunk's text, then the bytes of its entries. The nth entry has logprob −n; the result has n, or 0. */
function entriesOnIds(steps, ids, end = { finish_reason: 'stop', matched_stop: ids.at(-1) }) {
  let sent = 0;
  const entry = (bytes) => ({ token: '', bytes: [...Buffer.from(bytes)], logprob: -++sent });
  const body = sse(
    ...steps.map(([content, ...pieces]) => chunk({ content }, { logprobs: { content: pieces.map(entry) } })),
    chunk({}, end),
    { choices: [], sglext: { output_ids: [ids] } },
    '[DONE]',
  );
  return [...completionOf({ body }).logprobs].map((logprob) => -logprob || 0);
}

const A = ['a', 'a'];
const B = ['b', 'b'];
/** The last byte of a character of four, which one to three other tokens began. */
const EMOJI = ['🦩', [169]];

test.each([
  ['only the stop token is absent', [A, B], [1, 2, 9], [1, 2, 0]],
  ['one token began a character', [A, EMOJI, B], [1, 5, 6, 2, 9], [1, 0, 2, 3, 0]],
  ['three tokens began it', [A, EMOJI, B], [1, 3, 4, 5, 6, 2, 9], [1, 0, 0, 0, 2, 3, 0]],
  [
    'two characters could share them either way',
    [A, EMOJI, EMOJI, B],
    [1, 5, 6, 3, 4, 6, 2, 9],
    [1, 0, 0, 0, 0, 3, 4, 0],
  ],
  [
    'a token ends one character and starts the next',
    [
      ['🦩', [169, 240, 159]],
      ['🦩', [166, 169]],
    ],
    [5, 6, 7, 9],
    [0, 1, 2, 0],
  ],
  ['a special token was skipped at an unknown place', [A, B], [1, 8, 2, 9], [0, 0, 0, 0]],
])('late ids: %s', (_name, steps, ids, expected) => {
  expect(entriesOnIds(steps, ids)).toEqual(expected);
});

test('the tokens of a stop string are absent at the end, unless an id would then have two spellings', () => {
  const end = { finish_reason: 'stop', matched_stop: 'END' };
  expect(entriesOnIds([A, B], [1, 2, 7, 8], end)).toEqual([1, 2, 0, 0]);
  expect(entriesOnIds([A, B, B, A], [1, 9, 2, 2, 1, 7], end)).toEqual([0, 0, 0, 0, 0, 0]);
});

test('a reply that was cut by its length has lost nothing at its end', () => {
  expect(entriesOnIds([A, B], [1, 8, 2], { finish_reason: 'length' })).toEqual([0, 0, 0]);
});
