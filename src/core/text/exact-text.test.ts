import { expect, test } from 'vitest';
import { exampleTrace, qwen3 } from '../../testing/fixtures';
import { toUtf8 } from '../support/bytes';
import { Sequence } from '../trace/sequence';
import { exactText, textOfRange } from './exact-text';

const whole = (sequence) => ({ start: 0, end: sequence.length });
const split = Sequence.ofBranch(exampleTrace('unicode_split'), 0);

test('no token of a split character is copied as U+FFFD', () => {
  const text = Buffer.from(qwen3().decode(split.tokenIds())).toString();
  expect(textOfRange(split, whole(split), qwen3())).toEqual({ text, undecoded: 0, broken: 0 });
  for (let start = 0; start < split.length; start++) {
    const one = textOfRange(split, { start, end: start + 1 }, qwen3());
    expect(one).toMatchObject({ undecoded: 0, broken: 0 });
    expect(text).toContain(one.text);
  }
});

test('tokens without text are counted, not made up', () => {
  expect(textOfRange(split, { start: 2, end: 7 })).toEqual({ text: '', undecoded: 5, broken: 0 });
  const cut = Sequence.ofBranch(exampleTrace('length_truncation'), 0);
  const { text, broken } = textOfRange(cut, whole(cut), qwen3());
  expect(broken).toBeGreaterThan(0);
  expect(text).not.toContain('\ufffd');
});

test('a U+FFFD or byte order mark that the model wrote is its text', () => {
  expect(exactText(toUtf8('\ufeff\ufffd'))).toBe('\ufeff\ufffd');
});
