import { expect, test } from 'vitest';
import { setIn } from '../../../core/support/json';
import { putBack } from './put-back';

const before = { system: 'Be brief.', messages: [{ content: 'a' }, { content: 'b' }, { content: 'c' }] };
const undone = (path, now) => setIn(now, ...putBack(path, before, now));

test('a removed message returns to its place, and later edits stay', () => {
  expect(undone(['messages', 1], { messages: [{ content: 'a!' }, { content: 'c' }] })).toEqual({
    messages: [{ content: 'a!' }, { content: 'b' }, { content: 'c' }],
  });
});

test('a system prompt returns, but not over one typed since', () => {
  expect(undone(['system'], { messages: [] })).toEqual({ system: 'Be brief.', messages: [] });
  expect(() => undone(['system'], { system: 'New.' })).toThrow('taken its place');
});
