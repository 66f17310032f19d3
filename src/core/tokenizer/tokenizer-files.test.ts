import { expect, test } from 'vitest';
import { tokenOutOfVocab } from '../checks/rules/output/token-out-of-vocab';
import { fromUtf8 } from '../support/bytes';
import { findMismatch } from '../text/fit';
import { readTokenizer } from './tokenizer-files';

const read = (text, config) => readTokenizer(text, async () => config && JSON.stringify(config));
const RANKS = `${btoa('a')} 0\n${btoa(' b')} 1\n${btoa('\xe2\x82')} 2\n${btoa('\xac')} 3\n`;
const tekken = (changes) =>
  JSON.stringify({
    config: { default_vocab_size: 24, default_num_special_tokens: 22, version: 'v3' },
    vocab: ['a', 'b', 'c'].map((text, rank) => ({ rank, token_bytes: btoa(text), token_str: text })),
    ...changes,
  });

test('a tiktoken file takes its special tokens from the config, and leaves the others unnamed', async () => {
  const added_tokens_decoder = { 4: { content: '[BOS]', special: true }, 6: { content: '<think>', special: false } };
  for (const text of [RANKS, `\ufeff${RANKS.replaceAll('\n', '\r\n')}`, RANKS.trim()]) {
    const vocabulary = await read(text, { added_tokens_decoder });
    expect(fromUtf8(vocabulary.decode([4, 0, 1, 2, 3, 6]))).toBe('[BOS]a b€<think>');
    expect([0, 4, 6].map((id) => vocabulary.isSpecial(id))).toEqual([false, true, true]);
    expect([vocabulary.has(5), vocabulary.isPartial]).toEqual([false, true]);
  }
});

test('an id that a tiktoken file does not name is neither a fault nor a pass', async () => {
  const vocabulary = await read(RANKS);
  const traceOf = (...ids) => ({ nodes: [{ tokenIds: Int32Array.from(ids), message: { role: 'user', content: '' } }] });
  expect(findMismatch(traceOf(5, 0, 6, 1, 7), vocabulary)).toBeUndefined();
  expect(findMismatch(traceOf(50_000, 50_001, 50_002), vocabulary)).toContain('not among');
  expect(tokenOutOfVocab.lacks({ vocabulary, trace: traceOf(0, 7) })).toContain('special tokens');
  expect(tokenOutOfVocab.lacks({ vocabulary, trace: traceOf(0, 1) })).toBeUndefined();
});

test("tekken's ranks follow its special tokens, and end at the model's size", async () => {
  const old = await read(tekken());
  expect(fromUtf8(old.decode([1, 3, 22, 23, 4, 21]))).toBe('<s>[INST]ab[/INST]<SPECIAL_21>');
  expect([old.size, old.isPartial, old.isSpecial(21), old.isSpecial(22)]).toEqual([24, false, true, false]);
  const listed = await read(tekken({ special_tokens: [{ rank: 0, token_str: '[THINK]', is_control: true }] }));
  expect(fromUtf8(listed.decode([0, 1]))).toBe('[THINK]<SPECIAL_1>');
});

test.each([
  [`${RANKS}YQ==`, 'line 5: expected a token in base64'],
  [`${RANKS}YQ== 1`, 'line 5: rank 1 is given twice'],
  [`${RANKS}YQ== 99999999999`, 'line 5: expected a token id'],
  [tekken({ vocab: [] }), 'config.default_vocab_size'],
  [tekken({ config: { default_vocab_size: 3, default_num_special_tokens: 1, version: 'v13' } }), 'must list them'],
  ['\n\x0e\n\x05<unk>', 'not a tiktoken file'],
])('says what is wrong with %j', (text, cause) => expect(read(text)).rejects.toThrow(cause));
