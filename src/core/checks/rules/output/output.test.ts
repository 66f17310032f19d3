import { describe, expect, test } from 'vitest';
import { capture, commitResponse } from '../../../../testing/captures';
import { findingsIn, findingsInRun, rulesOf } from '../../../../testing/checks';
import { exampleLines, qwen3, read } from '../../../../testing/fixtures';
import { OUTPUT_FAULTS, oneReply, TIMETABLE, TRAIN_CALL, thinking } from '../../../../testing/planted/output';
import { encode } from '../../../../testing/token-server';
import { checkTrace } from '../../check';
import { OUTPUT_RULES } from '.';

const IM_END = 151645;
const NO_TOKENIZER = { vocabulary: undefined };

const traceOf = (episode) => read(episode).traces[0];
const planted = (rule) => traceOf(OUTPUT_FAULTS.find((each) => each.rule === rule).episode);
const saying = (content, rest = {}) => oneReply({ sampled: `${content}<|im_end|>`, message: { content }, ...rest });
const check = (episode, model = {}) => findingsIn(traceOf(episode), model);
const spelled = (trace, { node, offset, end = offset + 1 }) =>
  Buffer.from(qwen3().decode(trace.nodes[node].tokenIds.subarray(offset, end))).toString();

function only(rule, findings) {
  expect(rulesOf(findings)).toEqual([rule]);
  return findings[0];
}

test('the scripted traces raise none of these rules, but for the reply that loops until it is cut', () => {
  const own = OUTPUT_RULES.map(({ id }) => id);
  const findings = findingsInRun(exampleLines().map((line) => JSON.parse(line)));
  expect(findings.filter(({ rule }) => own.includes(rule))).toMatchObject([{ rule: 'repetition-loop', tokens: 85 }]);
});

describe('sampling-default-applied', () => {
  const defaults = { values: { temperature: 0.6, top_p: 0.95, top_k: 20, min_p: 0 }, from: 'generation_config.json' };

  test('names the unset fields that a default narrows', () => {
    expect(only('sampling-default-applied', check(saying('144'), { defaults }))).toMatchObject({
      node: 2,
      call: 0,
      tokens: 4,
      message: expect.stringContaining('got top_p 0.95, top_k 20 from generation_config.json'),
    });
  });

  test('sees what the proxy filled in', () => {
    const { trace, exchange } = commitResponse(undefined, capture('vllm/chat-n2'));
    exchange.proxy = { added: [{ field: 'repeat_penalty', value: 1.1, layer: 'samplingDefaults' }] } as never;
    const finding = only('sampling-default-applied', findingsIn(trace));
    expect(finding.message).toMatch(/repetition_penalty 1.1 from the proxy.*1 more reply/);
  });

  test.each([{ top_p: 1, extra_body: { top_k: -1 } }, { temperature: 0 }])('passes %j', (sampling) => {
    expect(check(saying('144', { sampling }), { defaults })).toEqual([]);
  });

  test('is not checked without defaults, or without the request', () => {
    const episode = saying('144');
    const lacking = (model) => checkTrace(traceOf(episode), model).notChecked['sampling-default-applied'];
    expect(lacking({})).toBe("the server's defaults");
    episode.traces[0].calls[0].sampling = undefined;
    expect(lacking({ defaults })).toBe('recorded sampling settings');
  });
});

describe('thinking-flag-ignored', () => {
  const sampling = { chat_template_kwargs: { enable_thinking: false } };
  const generationPrompt = `<|im_start|>assistant\n${thinking('', '')}`;

  test('finds reasoning though the switch is off', () => {
    expect(only('thinking-flag-ignored', findingsIn(planted('thinking-flag-ignored')))).toMatchObject({
      severity: 'error',
      node: 2,
      offset: 3,
      message: expect.stringMatching(/enable_thinking: false.*Canberra.*ends with "<\|im_start\|>assistant\\n"/),
    });
  });

  test('finds switches that disagree', () => {
    const episode = saying('144', { sampling: { ...sampling, thinking: { type: 'enabled' } } });
    expect(only('thinking-flag-ignored', check(episode)).message).toContain('false and thinking.type: "enabled"');
  });

  test('finds a prompt that the switch leaves as it was', () => {
    const episode = saying('144', { sampling });
    const [other] = saying('It is 144.', { sampling: { chat_template_kwargs: { enable_thinking: true } } }).traces;
    episode.traces[0].nodes.push(other.nodes[2]);
    episode.traces[0].calls.push({ ...other.calls[0], node: 3 });
    const findings = check(episode).filter(({ severity }) => severity !== 'info');
    expect(only('thinking-flag-ignored', findings)).toMatchObject({
      node: 2,
      message: expect.stringContaining('same ids'),
    });
  });

  test('only notes a model that reasons after the right prompt', () => {
    const message = { reasoning_content: 'A dozen dozen.', content: '144' };
    const episode = oneReply({
      sampled: thinking('A dozen dozen.', '144<|im_end|>'),
      message,
      sampling,
      generationPrompt,
    });
    expect(only('thinking-flag-ignored', check(episode)).severity).toBe('info');
  });

  test('passes an empty think block', () => {
    expect(check(saying(thinking('', '144'), { sampling }))).toEqual([]);
  });
});

describe('ran-past-stop', () => {
  test('points at the first stop, and counts what follows', () => {
    const trace = planted('ran-past-stop');
    const finding = only('ran-past-stop', findingsIn(trace));
    expect(spelled(trace, finding)).toMatch(/^<\|im_end\|>\n<\|im_start\|>user.*<\|endoftext\|>$/s);
    expect(finding.tokens).toBe(finding.end - finding.offset - 1);
  });

  test('passes ignore_eos', () => {
    const message = { content: '144 and so on' };
    expect(
      check(oneReply({ sampled: '144<|im_end|> and so on<|im_end|>', message, sampling: { ignore_eos: true } })),
    ).toEqual([]);
  });
});

describe('truncation-hidden', () => {
  test('finds a reply that ends on the cap with an ordinary token', () => {
    const trace = planted('truncation-hidden');
    const finding = only('truncation-hidden', findingsIn(trace));
    expect([finding.severity, spelled(trace, finding)]).toEqual(['error', '2']);
    expect(finding.message).toContain(`all ${finding.tokens} tokens allowed, yet its finish reason is "stop"`);
  });

  test('only warns where the last token cannot be read', () => {
    expect(only('truncation-hidden', findingsIn(planted('truncation-hidden'), NO_TOKENIZER)).severity).toBe('warning');
  });

  test('finds a full context', () => {
    const episode = oneReply({ sampled: 'It is 14', message: { content: 'It is 14' } });
    const { prompt_tokens, completion_tokens } = episode.traces[0].calls[0].usage;
    const findings = check(episode, { contextLength: prompt_tokens + completion_tokens });
    expect(only('truncation-hidden', findings).message).toContain('fill the context');
  });

  test('finds the tool call that vLLM cut and closed', () => {
    const findings = findingsIn(commitResponse(undefined, capture('vllm/chat-stream-tool-cut')).trace);
    expect(rulesOf(findings)).toEqual(['stream-tokens-missing', 'truncation-hidden']);
    expect(findings[1]).toMatchObject({ severity: 'error', call: 0, frame: expect.any(Number) });
    expect(findings[1].message).toMatch(/all 25 tokens.*"tool_calls".*last token is "Paris"/);
  });

  test('passes a stop token that lands on the cap', () => {
    expect(check(saying('144', { sampling: { max_tokens: 4 } }))).toEqual([]);
  });

  test('warns from a quarter of a step, if the step is large enough', () => {
    const step = (size, cut) =>
      findingsInRun(
        Array.from({ length: size }, (_, each) =>
          each < cut
            ? oneReply({ name: `r${each}`, sampled: '14', message: { content: '14' }, finish: 'length' })
            : saying('144', { name: `r${each}` }),
        ),
      );
    expect(only('truncation-hidden', step(32, 8))).toMatchObject({ severity: 'warning', trace: 'r0', tokens: 16 });
    expect([...step(32, 7), ...step(8, 4)]).toEqual([]);
  });
});

describe('special-token-text', () => {
  test('finds the stop token in the text, with or without a tokenizer', () => {
    const trace = planted('special-token-text');
    expect(spelled(trace, only('special-token-text', findingsIn(trace)))).toBe('<|im_end|>');
    expect(only('special-token-text', findingsIn(trace, NO_TOKENIZER)).message).toContain('<|im_end|>');
  });

  test('finds reasoning whose markers were skipped', () => {
    const message = { content: '\nA dozen dozen.\n\n\n144' };
    const trace = traceOf(oneReply({ sampled: thinking('A dozen dozen.', '144<|im_end|>'), message }));
    expect(spelled(trace, only('special-token-text', findingsIn(trace)))).toBe('</think>');
  });

  test('passes a marker spelled with ordinary tokens', () => {
    const sampled = [...encode('Turns end with <|im'), ...encode('_end|>'), IM_END];
    expect(check(oneReply({ sampled, message: { content: 'Turns end with <|im_end|>' } }))).toEqual([]);
  });
});

describe('tool-call-unparsed', () => {
  const tools = [TIMETABLE];
  const drafted = (rest, message) =>
    oneReply({
      tools,
      sampled: thinking(TRAIN_CALL, `${rest}<|im_end|>`),
      message: { reasoning_content: TRAIN_CALL, ...message },
    });

  test('finds a call left in the text, with or without a tokenizer', () => {
    const trace = planted('tool-call-unparsed');
    expect(spelled(trace, only('tool-call-unparsed', findingsIn(trace)))).toBe(TRAIN_CALL);
    expect(only('tool-call-unparsed', findingsIn(trace, NO_TOKENIZER)).message).toMatch(/left in the text.*Ghent/);
  });

  test('finds a call that the reasoning parser swallowed', () => {
    expect(only('tool-call-unparsed', check(drafted('', {}))).message).toContain('left in the reasoning');
  });

  test('passes a draft, a fenced example and tool_choice none', () => {
    const tool_calls = [{ id: 'call-1', name: 'next_train', arguments: '{"to": "Ghent"}' }];
    expect(check(drafted(TRAIN_CALL, { tool_calls }))).toEqual([]);
    expect(check(saying(`Like this:\n\`\`\`\n${TRAIN_CALL}\n\`\`\``, { tools }))).toEqual([]);
    expect(check(saying(TRAIN_CALL, { tools, sampling: { tool_choice: 'none' } }))).toEqual([]);
  });
});

describe('token-out-of-vocab', () => {
  const withId = (id) => oneReply({ sampled: [...encode('144'), id, IM_END], message: { content: '144' } });

  test('finds an id from the padding of the embedding table', () => {
    expect(only('token-out-of-vocab', check(withId(151900)))).toMatchObject({
      severity: 'error',
      node: 2,
      offset: 6,
      tokens: 1,
      message: expect.stringContaining('151900, which the model sampled'),
    });
  });

  test('passes an added token', () => {
    expect(check(withId(encode('<|file_sep|>')[0]))).toEqual([]);
  });
});

describe('repetition-loop', () => {
  test('finds a loop that runs to the cap', () => {
    const trace = planted('repetition-loop');
    const finding = only('repetition-loop', findingsIn(trace));
    expect(finding).toMatchObject({ severity: 'warning', end: trace.nodes[2].tokenIds.length, tokens: 241 });
    expect(finding.message).toContain('(8 tokens) comes 30 times');
  });

  test.each([
    [1, 200],
    [25, 8],
    [256, 8],
  ])('notes a unit of %i, %i times, wherever it starts, but not one token less', (unit, repeats) => {
    const distinct = (length, from) => Array.from({ length }, (_, each) => from + each);
    const loop = Array.from({ length: unit * repeats }, (_, each) => 5000 + (each % unit));
    for (const lead of [0, 1, 149, 174, 175, 176]) {
      const reply = (ids) =>
        check(
          oneReply({ sampled: [...distinct(lead, 1000), ...ids, IM_END], message: {}, sampling: { max_tokens: 9000 } }),
        );
      expect(only('repetition-loop', reply(loop))).toMatchObject({
        severity: 'info',
        offset: 3 + lead,
        tokens: loop.length,
      });
      expect(reply(loop.slice(1))).toEqual([]);
    }
  });

  const looping = (lead, unit, tokens, finish) => {
    const sampled = Array.from({ length: lead + tokens }, (_, each) =>
      each < lead ? 1000 + each : 20000 + ((each - lead) % unit),
    );
    if (finish === 'stop') sampled.push(IM_END);
    return check(oneReply({ sampled, message: {}, finish })).filter(({ rule }) => rule === 'repetition-loop');
  };

  test.each([
    [14, 1, 14],
    [4, 6, 24],
    [0, 1, 12],
    [3000, 50, 200],
    [3000, 1500, 6000],
  ])('after %i tokens, a unit of %i that is cut off counts from %i tokens', (lead, unit, tokens) => {
    expect(looping(lead, unit, tokens, 'length')).toMatchObject([{ severity: 'warning', offset: 3 + lead, tokens }]);
    expect(looping(lead, unit, tokens - 1, 'length')).toEqual([]);
    expect(looping(lead, unit, tokens, 'stop')).toEqual([]);
  });
});

describe('gibberish', () => {
  const noise = (length) => Array.from({ length }, (_, each) => 20000 + each * 997);
  const replyWith = (ids, sampling = {}) =>
    oneReply({
      sampled: [...encode('It is 144'), ...ids, IM_END],
      message: {},
      sampling,
      logprobAt: (rank) => (rank >= 6 && rank < 6 + ids.length ? -9 : undefined),
    });

  test('marks just the unlikely stretch', () => {
    expect(only('gibberish', check(replyWith(noise(80))))).toMatchObject({
      severity: 'warning',
      offset: 9,
      end: 89,
      tokens: 80,
      message: expect.stringContaining('−9.00 over 80 tokens'),
    });
  });

  test('is a note at a high temperature', () => {
    expect(only('gibberish', check(replyWith(noise(80), { temperature: 1.8 }))).severity).toBe('info');
  });

  test('judges a short reply whole, unless it is very short', () => {
    expect(only('gibberish', check(replyWith(noise(21))))).toMatchObject({ offset: 9, tokens: 21 });
    expect(check(oneReply({ sampled: [...noise(8), IM_END], message: {}, logprobAt: () => -9 }))).toEqual([]);
  });

  test('passes a short stretch and a random key', () => {
    const key = encode(Buffer.from(noise(120)).toString('base64'));
    expect(key.length).toBeGreaterThan(64);
    const padded = oneReply({
      sampled: [...noise(90), IM_END],
      message: {},
      logprobAt: (rank) => (rank < 30 ? -9 : -0.1),
    });
    expect([...check(padded), ...check(replyWith(key))]).toEqual([]);
  });
});
