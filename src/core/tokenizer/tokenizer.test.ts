import { readFileSync } from 'node:fs';
import { Tokenizer } from '@huggingface/tokenizers';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { exampleLines, exampleTrace, QWEN3_TOKENIZER, qwen3, read } from '../../testing/fixtures';
import { concatBytes, fromUtf8, toUtf8 } from '../support/bytes';
import { clustersOf } from '../text/clusters';
import { findInTrace } from '../text/find';
import { findMismatch } from '../text/fit';
import { glyphsOf, inlineLabel } from '../text/glyphs';
import { textOf } from '../text/sequence-text';
import { Sequence } from '../trace/sequence';
import { readTokenizerJson } from './tokenizer-json';
import { splitValid } from './utf8';
import { Vocabulary } from './vocabulary';

const from = (file) => readTokenizerJson(JSON.stringify(file));
const nodeOf = (ids) => ({ tokenIds: Int32Array.from(ids) });

test('any text that the reference library encodes reads back whole, cluster by cluster', () => {
  const reference = new Tokenizer(JSON.parse(readFileSync(QWEN3_TOKENIZER, 'utf8')), {});
  const property = fc.property(fc.string({ unit: 'grapheme', maxLength: 12 }), (raw) => {
    const { ids } = reference.encode(raw);
    const clusters = [...clustersOf(nodeOf(ids), 0, ids.length, qwen3())];
    expect(clusters.map(({ bytes }) => fromUtf8(bytes)).join('')).toBe(raw.normalize('NFC'));
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});

test('special tokens are known by id, not by spelling', () => {
  expect([151645, 151667, 27].map((id) => qwen3().isSpecial(id))).toEqual([true, true, false]);
});

describe('SentencePiece-style files', () => {
  test('BPE with byte fallback', () => {
    const vocabulary = from({
      model: {
        type: 'BPE',
        byte_fallback: true,
        vocab: { '<s>': 0, '▁caf': 1, '<0xC3>': 2, '<0xA9>': 3, '<0x0A>': 4 },
      },
      added_tokens: [
        { id: 0, content: '<s>', special: true },
        { id: 5, content: '▁▁', special: false },
      ],
      decoder: {
        type: 'Sequence',
        decoders: [{ type: 'Replace', pattern: { String: '▁' }, content: ' ' }, { type: 'ByteFallback' }],
      },
    });
    expect(fromUtf8(vocabulary.decode([0, 1, 2, 3, 4, 5]))).toBe('<s> café\n  ');
    expect([...clustersOf(nodeOf([1, 2, 3]), 0, 3, vocabulary)].map(({ from, to }) => to - from)).toEqual([1, 2]);
    expect(vocabulary.isSpecial(5)).toBe(false);
  });

  test('Unigram', () => {
    const vocabulary = from({
      model: {
        vocab: [
          ['▁a', -1],
          ['<0x41>', -2],
        ],
      },
      pre_tokenizer: { type: 'Metaspace', replacement: '▁' },
    });
    expect(fromUtf8(vocabulary.decode([0, 1]))).toBe(' a<0x41>');
  });
});

test.each([
  [{ model: { type: 'WordPiece', vocab: { a: 0 } } }, 'WordPiece tokenizers are not supported'],
  [{ chat_template: '' }, 'no model.vocab'],
  [{ model: { vocab: { a: 2 ** 31 } }, decoder: { type: 'ByteLevel' } }, 'model.vocab: expected a token id below'],
])('%j is refused', (file, message) => expect(() => from(file)).toThrow(message));

test.each([
  ['a\n', 'a↵'],
  ['\t\r', '→\\r'],
  ['a\u200bb\u202e', 'aU+200BbU+202E'],
  ['\ufeff', 'U+FEFF'],
  ['\ufffd', '\ufffd'],
])('%j is drawn as %s', (text, label) => expect(inlineLabel(toUtf8(text))).toBe(label));

test('spaces are marked only in blank tokens unless asked, and broken bytes are shown as bytes', () => {
  const drawn = (bytes) =>
    glyphsOf(bytes, false)
      .map((glyph) => glyph.text)
      .join('');
  expect([toUtf8(' a'), toUtf8('  '), Uint8Array.of(0x20, 0xe2, 0x80)].map(drawn)).toEqual([' a', '··', ' ‹E2 80›']);
});

test('splitting any bytes into text and leftovers loses nothing', () => {
  const property = fc.property(fc.uint8Array({ maxLength: 12 }), (bytes) => {
    expect(concatBytes(splitValid(bytes).map((part) => (typeof part === 'string' ? toUtf8(part) : part)))).toEqual(
      bytes,
    );
  });
  fc.assert(property, { seed: 6, numRuns: 2000 });
});

test('find crosses token and message boundaries, ignores case, and takes ids', () => {
  const sequence = Sequence.ofBranch(exampleTrace('reasoning_dropped'), 0);
  const found = (query) =>
    findInTrace(sequence.trace, query, qwen3()).flatMap((match) =>
      match.ends
        .filter(({ node }) => sequence.spanOf(node))
        .map(({ position }) => textOf(sequence, { start: sequence.positionOf(match), end: position + 1 }, qwen3())),
    );
  expect(found('CONCISE assistant')).toEqual([' concise assistant']);
  expect(found('↵<|im_start|>user')).toEqual(['\n<|im_start|>user']);
  expect(found('#151645, 198')).toEqual(['<|im_end|>\n', '<|im_end|>\n']);
  expect(found('(')).toEqual([]);
});

test('the right tokenizer fits every example, and a wrong one is noticed', () => {
  const traces = exampleLines().flatMap((line) => read(JSON.parse(line)).traces);
  expect(traces.filter((trace) => findMismatch(trace, qwen3()))).toEqual([]);
  const entries = (size) =>
    Array.from({ length: size }, (_, id) => ({ bytes: qwen3().bytesOf((id + 7) % 151000), special: false }));
  expect(findMismatch(exampleTrace('tool_calls'), Vocabulary.fromEntries(entries(32000)))).toContain(
    'not among its 32,000 ids',
  );
  expect(findMismatch(exampleTrace('tool_calls'), Vocabulary.fromEntries(entries(152000)))).toContain('words checked');
});
