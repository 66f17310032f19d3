import { expect, test } from 'vitest';
import { capture, receive } from '../../testing/captures';
import { saysTheSame, wholeText } from './message';

const replyOf = (name) => receive(capture(`vllm-0.32/${name}`)).reducer.choices()[0].message;

test('one reply is the same by text, whichever route of vLLM wrote it', () => {
  const replies = ['chat-stream-tool', 'messages-stream-tool', 'messages-tool'].map(replyOf);
  expect(new Set(replies.map(wholeText)).size).toBeGreaterThan(1);
  for (const recorded of replies)
    for (const fresh of replies) expect(saysTheSame(recorded, wholeText(fresh))).toBe(true);
});

test.each([
  ['Use the', 'Use  the'],
  ['Paris', 'Pa ris'],
  ['get_weather', 'Sure.\nget_weather'],
  [/$/, '\nget_weather({})'],
  [/get_weather.*/, ''],
])('but not with %s changed to %j', (from, to) => {
  const reply = replyOf('chat-stream-tool');
  expect(saysTheSame(reply, wholeText(reply).replace(from, to))).toBe(false);
});
