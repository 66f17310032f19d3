import { expect, test } from 'vitest';
import { messageDifference } from './message-difference';

const LONG = 'word '.repeat(1000);
const image = (url) => [{ type: 'image', url: `data:${LONG}${url}` }];

test.each([
  ['text', { content: `${LONG}Monday${LONG}` }, { content: `${LONG}Friday${LONG}` }, 'Mon', 'Fri'],
  ['a last newline', { content: LONG }, { content: `${LONG}\n` }, '', '\n'],
  ['an emoji', { content: `${LONG}😀` }, { content: `${LONG}😁` }, '😀', '😁'],
  ['reasoning', { content: LONG, reasoning: `${LONG}a` }, { content: LONG, reasoning: `${LONG}b` }, 'a', 'b'],
  ['the call answered', { content: LONG, toolCallId: 'call_1' }, { content: LONG, toolCallId: 'call_2' }, '1', '2'],
  ['an image', { content: image('a') }, { content: image('b') }, 'a', 'b'],
])('a difference in %s is shown wherever it lies', (_name, left, right, was, is) => {
  const { earlier, later } = messageDifference({ role: 'user', ...left }, { role: 'user', ...right });
  expect([earlier.changed, later.changed]).toEqual([was, is]);
  expect(Object.values(later).join('').length).toBeLessThan(300);
});

test('a long change shows both of its ends', () => {
  const { later } = messageDifference({ role: 'user', content: `a${LONG}b` }, { role: 'user', content: `c${LONG}d` });
  expect(later.changed).toMatch(/^cword.{150,}….{150,} d$/);
});
