import { describe, expect, test } from 'vitest';
import { findingsIn, rulesOf } from '../../../../testing/checks';
import { exampleLines, qwen3, read } from '../../../../testing/fixtures';
import {
  clockRollout,
  plantedEpisode,
  recipeRollout,
  stockRollout,
} from '../../../../testing/planted/prefix-and-masks';
import { Rollout } from '../../../../testing/planted/prefix-and-masks-rollout';
import { toUtf8 } from '../../../support/bytes';
import { FAMILIES } from '../../../template/families';
import { Vocabulary } from '../../../tokenizer/vocabulary';
import { checkTrace } from '../../check';
import { MASK_RULES } from '../masks';
import { PREFIX_RULES } from '.';

const traceOf = (source) => read(source instanceof Rollout ? source.episode() : source).traces[0];
const check = (source, model = {}) => findingsIn(traceOf(source), model);
const finding = (rule, text, fields = {}) => [{ rule, message: expect.stringContaining(text), ...fields }];
const asked = () => new Rollout('sums').say('user', 'What is twelve times twelve?');
const followUp = (rollout) => rollout.say('user', 'Thank you.').reply('You are welcome.');

test.each([true, false])('the scripted traces raise no prefix or mask error (tokenizer: %s)', (hasTokenizer) => {
  const rules = [...PREFIX_RULES, ...MASK_RULES].map(({ id }) => id);
  const raised = exampleLines()
    .flatMap((line) => read(JSON.parse(line)).traces)
    .flatMap((trace) => findingsIn(trace, hasTokenizer ? {} : { vocabulary: undefined }))
    .filter(({ rule, severity }) => rules.includes(rule) && severity !== 'info')
    .map(({ rule, severity }) => `${severity} ${rule}`);
  expect(new Set(raised)).toEqual(new Set(['warning retokenization-drift', 'warning tool-call-rewritten']));
});

describe('retokenization-drift', () => {
  test('shows both splits at the sampled token', () => {
    const text = 'sampled " tr" "ain", but a later prompt has " train"';
    expect(check(plantedEpisode('retokenization-drift'))).toMatchObject(
      finding('retokenization-drift', text, { node: 2, offset: 7, severity: 'warning', tokens: 9 }),
    );
  });

  test('an odd split that is sent back as sampled is fine', () => {
    expect(check(followUp(asked().reply('One gross.', { pieces: ['One gr', 'oss.'] })))).toEqual([]);
  });

  test("is not checked in a trainer's row, which has only one version of each turn", () => {
    const { nodes } = recipeRollout('eggs');
    const row = { token_ids: nodes.flatMap((node) => node.token_ids), mask: nodes.flatMap((node) => node.mask) };
    expect(checkTrace(traceOf(row)).notChecked['retokenization-drift']).toBe('the prompt ids of each call');
  });
});

describe('reasoning-stripped', () => {
  const reasoning = 'Twelve twelves make one gross.';
  const thought = () =>
    asked().reply('It is 144.', {
      reasoning_content: reasoning,
      pieces: [`<think>\n${reasoning}\n</think>\n\nIt is 144.`],
    });

  test('is only noted when the template drops it, and quiet when it is kept', () => {
    const dropped = thought().from(0).say('assistant', 'It is 144.', { reasoning_content: reasoning });
    expect(check(followUp(dropped))).toMatchObject(
      finding('reasoning-stripped', 'The chat template left', { node: 1, offset: 3, severity: 'info', tokens: 5 }),
    );
    expect(check(followUp(thought()))).toEqual([]);
  });

  test('is a warning when the client moves it into the answer', () => {
    const moved = thought().from(0).say('assistant', `${reasoning}\n\nIt is 144.`);
    expect(check(followUp(moved))).toMatchObject(finding('reasoning-stripped', 'outside', { severity: 'warning' }));
  });
});

describe('tool-call-rewritten', () => {
  const sampled = '{"item": "kettle", "shop": "harbour"}';

  test.each([
    ['other spacing', '{"item":"kettle","shop":"harbour"}'],
    ['another key order', '{"shop": "harbour", "item": "kettle"}'],
    ['other escapes', '{"item": "k\\u0065ttle", "shop": "harbour"}'],
  ])('names %s', (difference, resent) => {
    expect(check(stockRollout('stock', sampled, resent))).toMatchObject(
      finding('tool-call-rewritten', difference, { node: 2, tokens: 13 }),
    );
  });

  test('a changed value is a prefix break', () => {
    expect(check(stockRollout('stock', sampled, sampled.replace('kettle', 'toaster')))).toMatchObject(
      finding('prefix-break', 'in place of "k', { node: 3, severity: 'info', tokens: 13 }),
    );
  });
});

describe('prompt-head-changed', () => {
  test('is one finding that shows the changing text', () => {
    const findings = check(plantedEpisode('prompt-head-changed'));
    expect(findings).toMatchObject(finding('prompt-head-changed', 'on 2 calls', { node: 3, offset: 14 }));
    expect(findings[0].message).toMatch(/09:14:02.*became.*09:14:05/);
  });

  test('a single change is only a prefix break, and so are sub-agents', () => {
    expect(rulesOf(check(clockRollout('quiz', ['09:14', '09:14', '09:15'])))).toEqual(['prefix-break']);
    const team = new Rollout('team');
    for (const job of ['plan', 'search', 'review'])
      team.from(undefined).say('system', `You ${job}.`).say('user', 'Begin now.').reply(`The ${job} is done.`);
    const listed = finding('prefix-break', 'sub-agent', { tokens: 0 });
    expect(check(team)).toMatchObject([...listed, ...listed]);
  });
});

describe('prompt-altered', () => {
  function withCall(change) {
    const rollout = asked().reply('It is 144.');
    change(rollout.calls[0], [...rollout.nodes[0].token_ids, ...rollout.nodes[1].token_ids.slice(0, 3)]);
    return check(rollout);
  }

  test('compares the prompt with usage, allowing for cached tokens', () => {
    expect(withCall(({ usage }) => Object.assign(usage, { prompt_tokens: 10 }))).toMatchObject(
      finding('prompt-altered', '14 ids, but the server counted 10', { node: 1, offset: 3, tokens: 8 }),
    );
    expect(withCall(({ usage }) => Object.assign(usage, { prompt_tokens: 10, cached_input_tokens: 4 }))).toEqual([]);
  });

  test('says which end was cut from the ids that were sent', () => {
    expect(withCall(({ sampling }, ids) => Object.assign(sampling, { input_ids: [11, 12, ...ids] }))).toMatchObject(
      finding('prompt-altered', 'cut 2 tokens from the start'),
    );
    expect(withCall(({ sampling }, ids) => Object.assign(sampling, { input_ids: ids }))).toEqual([]);
  });
});

describe('turn-boundary-malformed', () => {
  test('finds the newline that was not added after a sampled stop token', () => {
    const text = 'has nothing after its stop token. The template has "\\n"';
    expect(check(plantedEpisode('turn-boundary-malformed'))).toMatchObject(
      finding('turn-boundary-malformed', text, { node: 3, offset: 0, tokens: 7 }),
    );
  });

  test('a reply that ended at a stop string must be closed before the next turn', () => {
    const stopped = () => asked().reply('It is one gross', { ending: '', sampling: { stop: ['.'] } });
    const next = (lead) => check(stopped().say('user', 'Thank you.', { lead }).reply('You are welcome.'));
    expect(next('\n')).toMatchObject(finding('turn-boundary-malformed', 'no stop token', { node: 2, offset: 1 }));
    expect(next('<|im_end|>\n')).toEqual([]);
  });
});

describe('bos-count', () => {
  const [BOS, PAD] = [qwen3().size, qwen3().size + 1];
  const vocabulary = Vocabulary.fromEntries([
    ...Array.from({ length: BOS }, (_, id) => ({ bytes: qwen3().bytesOf(id), special: qwen3().isSpecial(id) })),
    ...['<bos>', '<pad>'].map((text) => ({ bytes: toUtf8(text), special: true })),
  ]).withNote(JSON.stringify({ profile: { ...FAMILIES[0], bos: '<bos>' } }));
  function opening(...ids) {
    const rollout = asked();
    rollout.nodes[0].token_ids.unshift(...ids);
    rollout.nodes[0].mask.unshift(...ids.map(() => false));
    return check(rollout.reply('It is 144.'), { vocabulary });
  }

  test('two are an error and none a warning', () => {
    expect(opening(PAD, BOS, BOS)).toMatchObject(
      finding('bos-count', '2 start tokens', { node: 0, offset: 1, end: 3, severity: 'error', tokens: 8 }),
    );
    expect(opening()).toMatchObject(finding('bos-count', 'no <bos>', { severity: 'warning' }));
  });

  test('padding passes, even with the start token itself', () => {
    expect([...opening(PAD, PAD, BOS), ...opening(BOS, BOS, BOS, BOS, BOS)]).toEqual([]);
  });
});

describe('eos-count', () => {
  const ending = (options) => check(asked().reply('It is 144.', options));

  test('finds a stop token that is missing, doubled or added past the cap', () => {
    expect(ending({ ending: '' })).toMatchObject(finding('eos-count', 'is ".", not a stop', { node: 1, offset: 9 }));
    expect(ending({ ending: '<|im_end|><|im_end|>' })).toMatchObject(finding('eos-count', 'two', { offset: 11 }));
    expect(ending({ finish: 'length', sampling: { max_tokens: 7 } })).toMatchObject(
      finding('eos-count', 'cut at 7 tokens', { offset: 10, tokens: 1 }),
    );
  });

  test('allows stop strings, a second stop id and a stop that lands on the cap', () => {
    expect(ending({ ending: '', sampling: { stop: ['\n'] } })).toEqual([]);
    expect(ending({ ending: '<|endoftext|>' })).toEqual([]);
    expect(ending({ finish: 'length', sampling: { max_tokens: 8 } })).toEqual([]);
  });
});

describe('image-placeholder-count', () => {
  const image = (url) => ({ type: 'image_url', image_url: { url } });
  const run = (length) => `<|vision_start|>${'<|image_pad|>'.repeat(length)}<|vision_end|>`;
  const show = (rollout, url, placeholders) =>
    rollout
      .say('user', [image(url), { type: 'text', text: 'What is this?' }], { text: `${placeholders}What is this?` })
      .reply('A lighthouse at dusk.');
  const second = (url, placeholders) => check(show(show(new Rollout('photos'), 'a.png', run(4)), url, placeholders));

  test('finds an image that was expanded twice, and one with no placeholders', () => {
    expect(second('a.png', run(7))).toMatchObject(
      finding('image-placeholder-count', '7 placeholders here, but had 4', { node: 2, offset: 5, end: 12 }),
    );
    expect(second('b.png', '')).toMatchObject(finding('image-placeholder-count', '2 images, but 1 run', { node: 2 }));
  });

  test('allows another image, an unexpanded one and tiles', () => {
    expect([...second('b.png', run(7)), ...second('a.png', run(1)), ...second('b.png', run(4) + run(4))]).toEqual([]);
  });
});
