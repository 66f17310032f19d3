import { describe, expect, test } from 'vitest';
import { capture, receive } from '../../testing/captures';
import { alignMessages } from '../compare/align-messages';
import { prefixTree } from '../compare/prefix-tree';
import { alignOutputs, tokenKeys, withGapsFilled } from '../compare/samples';
import { turnsOf } from '../protocols/turns';
import { applyResult } from '../replay/apply';
import { verdictOf } from '../replay/verdict';
import { alignReplies } from './align';
import { commitTurn } from './commit';
import { findForks } from './forks';
import { textReply } from './reply';
import { Sequence } from './sequence';
import { emptyTrace } from './trace';

const words = [];
const idOf = (word) => (words.includes(word) ? words.indexOf(word) : words.push(word) - 1);

/** Tokens are parted by `|`. With `streamed`, those in brackets are left out, as llama.cpp's parser leaves them. */
function output(written, streamed) {
  const kept = [];
  const gaps = [];
  const all = written.split('|');
  for (const word of all) {
    if (!streamed || !word.startsWith('[')) kept.push(word.replace(/^\[|\]$/g, ''));
    else if (gaps.at(-1)?.offset !== kept.length) gaps.push({ offset: kept.length });
  }
  const missing = gaps.length ? { count: all.length - kept.length, gaps } : undefined;
  return {
    text: written.replace(/<.*?>|\[".*?\]|[[\]|]/g, ''),
    tokens: { ids: Int32Array.from(kept, idOf), pieces: kept.map((word) => Buffer.from(word)), missing },
  };
}
const reply = ({ text, tokens }) => textReply(text, tokens);
const align = (left, right) => alignReplies(reply(left), reply(right));

const saying = (answer) =>
  `<think>|[\n]|Any| will| do|.\n|[</think>]|[\n\n]|${answer}|[<|im_end|>]`.replace('<|im_end|>', '<end>');
const GREEN = saying('Green|,| like| new| grass|.');
const RED = saying('Red|,| like| a| rose|.');

describe('a streamed reply against a whole one', () => {
  test.each([
    ['Red|,| like| a| rose|.', 8, 5],
    ['Dark|Green|,| like| new| grass|.', 8, 5],
    ['Green|,| like| a| rose|.', 11, 8],
    ['Green|,| like| new| grass|.| Yes', 14, 11],
  ])('parts from %s at token %i', (answer, offset, streamed) => {
    const whole = output(saying(answer));
    expect(align(output(GREEN, true), whole).difference).toEqual({ offset, left: streamed, right: offset });
    expect(align(whole, output(GREEN, true)).difference).toEqual({ offset, left: offset, right: streamed });
  });

  test('is the same where only its gaps differ', () => {
    expect(align(output(GREEN, true), output(GREEN)).same).toBe(true);
  });

  const call = (name, city) =>
    `Hm|[<tool_call>]|[{"name": "]|[${name}]|[", "arguments": ]|{"city": "|${city}|"}|[</tool_call>]`;

  test('is not the same where a gap hides the difference, and no token is named for certain', () => {
    const { same, difference } = align(output(call('search', 'Paris'), true), output(call('fetch', 'Paris')));
    expect([same, difference]).toEqual([false, undefined]);
    const bare = (tokens) => textReply('', { ...tokens, pieces: undefined });
    expect(alignReplies(bare(output(GREEN, true).tokens), bare(output(RED).tokens)).difference.caveat).toBe('in-gap');
  });
});

test.each(['Red|.', 'Dark|Green|,| like| new| grass|.'])('two streamed replies part at %s, uncounted', (answer) => {
  expect(align(output(GREEN, true), output(saying(answer), true)).difference).toEqual({
    offset: 5,
    left: 5,
    right: 5,
    caveat: 'uncounted',
  });
});

test('without ids, tokens are compared by their bytes, and without tokens the texts are', () => {
  const unknown = ({ text, tokens }) => ({ text, tokens: { ...tokens, ids: tokens.ids.map(() => -1) } });
  expect(align(unknown(output(GREEN)), output(RED)).difference.offset).toBe(8);
  expect(align(unknown(output(GREEN)), unknown(output(GREEN))).same).toBe(true);
  expect(align({ text: 'Green' }, output(RED))).toEqual({ same: false, shared: [] });
});

const PROMPT = { ids: Int32Array.of(900, 901, 902), spans: [[0, 2]] };
const answered = (trace, { text, tokens }, prompt) =>
  commitTurn(trace, {
    messages: [{ role: 'user', content: 'Name a colour.' }],
    tools: [],
    call: {},
    reply: reply({ text }).message,
    prompt,
    completion: tokens,
  }).trace;
const wordAt = (trace, branch, position) => words[Sequence.ofBranch(trace, branch).tokenIds()[position]];

describe.each([
  ['streamed', true, PROMPT],
  ['streamed, without its prompt', true, undefined],
  ['without its prompt', false, undefined],
  ['exact', false, PROMPT],
])('a call recorded %s', (_name, streamed, prompt) => {
  const recorded = answered(emptyTrace('t'), output(GREEN, streamed), prompt);
  const resent = (written) => ({
    mode: 'resend',
    node: 1,
    sent: 'messages',
    notes: [],
    ...output(written),
    prompt: prompt ? undefined : PROMPT,
  });

  test('gains no fork from the same reply', () => {
    expect(verdictOf(recorded, resent(GREEN)).same).toBe(true);
    expect(verdictOf(recorded, resent(RED)).recordedOffset).toBe(streamed ? 5 : 8);
    expect(applyResult(recorded, resent(GREEN)).nodes).toEqual(recorded.nodes);
  });

  test.each([
    ['re-sent', () => applyResult(recorded, resent(RED))],
    ['called again', () => answered(recorded, output(RED), PROMPT)],
  ])('parts from another reply, %s, at one token', (_how, second) => {
    const trace = second();
    const [fork] = findForks(trace);
    const { replies } = alignMessages(Sequence.ofBranch(trace, 0), Sequence.ofBranch(trace, 1)).find(
      ({ same }) => !same,
    );
    expect([wordAt(trace, 0, fork.otherOffset), wordAt(trace, 1, fork.offset), fork.cause]).toEqual([
      'Green',
      'Red',
      'retry',
    ]);
    expect([
      verdictOf(recorded, resent(RED)).firstDifference,
      fork.difference.offset,
      replies.difference.offset,
    ]).toEqual([8, 8, 8]);
  });
});

test('Compare finds no difference between whole and streamed copies of a reply', () => {
  const equal = [output(GREEN, true), output(GREEN), output(GREEN, true)];
  const treeOf = (outputs) => prefixTree(tokenKeys(withGapsFilled(outputs)));
  expect([alignOutputs(equal).difference, treeOf(equal).children]).toEqual([undefined, []]);
  const mixed = [...equal, output(RED, true)];
  expect([alignOutputs(mixed).difference.offset, treeOf(mixed).end]).toEqual([8, 8]);
});

describe('a reply with only bytes against one with only ids, as SGLang 0.5.12 gives on Chat and on /generate', () => {
  const captured = (name, protocol) => {
    const [{ reply: message, completion: tokens }] = turnsOf(receive({ ...capture(name), protocol }));
    return { message, tokens };
  };
  const parsed = captured('sglang-0.5.12/chat-multibyte', 'chat');
  const raw = captured('sglang/generate', 'generate');
  const changed = (content) => ({ ...raw, message: { role: 'assistant', content } });

  test.each([
    ['cannot be told apart by the markup that a parser took out', raw, undefined],
    ['is the same where the texts are', changed('Use emoji.\nHere: 🦩 and 𠮷 and 鱻 café.'), true],
    ['differs where a word does', changed(raw.message.content.replace('Here', 'There is')), false],
    ['differs where the length does', { ...raw, tokens: { ids: raw.tokens.ids.slice(1) } }, false],
  ])('%s', (_name, other, same) => expect(alignReplies(parsed, other)).toEqual({ same, shared: [] }));
});
