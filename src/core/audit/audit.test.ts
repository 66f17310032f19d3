import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { asciiTokenizer } from '../../testing/ascii-tokenizer';
import { projectPath } from '../../testing/fixtures';
import { fromUtf8 } from '../support/bytes';
import { Vocabulary } from '../tokenizer/vocabulary';
import { countForks } from '../trace/forks';
import { completionOf } from '../trace/reply';
import { auditConversation, auditTemplate } from './audit';
import { readConversation } from './conversation';
import { readEncoder } from './encoder';
import { RolloutComparer } from './rollout';

const SOUND = readFileSync(projectPath('src/testing/fixtures/sound-template.jinja'), 'utf8');
const MARKERS = ['<|im_start|>', '<|im_end|>', '<s>', '<think>', '</think>'];

const tokenizer = (options) => readEncoder(asciiTokenizer({ markers: MARKERS, ...options }));

function edited(...edits) {
  const source = edits.reduce((text, [from, to]) => {
    expect(text).toContain(from);
    return text.replace(from, to);
  }, SOUND);
  const tokens = { bos_token: '<s>', eos_token: '<|im_end|>' };
  return { files: { source, tokens, origin: 'test' }, encoder: tokenizer() };
}
const failures = ({ results }) => results.filter(({ result }) => result === 'fail');
const failed = (input) => [...new Set(failures(auditTemplate(input)).map(({ check }) => check))];
const first = ({ results }, name) => results.find(({ check }) => check === name);

const DROPS_REASONING = ['if message.reasoning_content', 'if message.reasoning_content and (loop.last or keep_all)'];
const START = '{%- if tools %}';
const PROMPT = "{{- '<|im_start|>assistant\\n' }}";

describe('a sound template', () => {
  test.each([true, false])('fails nothing, and no scenario forks (tokenizer: %s)', (onIds) => {
    const audit = auditTemplate({ ...edited(), ...(!onIds && { encoder: undefined }) });
    expect(failures(audit)).toEqual([]);
    expect(audit.onIds).toBe(onIds);
    expect(Object.values(audit.traces).map(countForks)).toEqual(new Array(11).fill(0));
    const replies = audit.traces.tool.nodes.filter(({ sampled }) => sampled);
    expect(replies.map((node) => fromUtf8(new Vocabulary(audit.vocabulary).decode(completionOf(node).ids)))).toEqual([
      '<tool_call>get_weather {"town": "Tromso"}</tool_call><|im_end|>',
      'Expect a cold day<|im_end|>',
      'Take a warm coat<|im_end|>',
    ]);
  });
});

test.each([
  [['keeps-tools'], [START, '{%- if false %}']],
  [['keeps-system'], ['in messages', "in messages if message.role != 'system'"]],
  [['keeps-tool-results'], ['in messages', "in messages if message.role != 'tool'"]],
  [['keeps-parallel-calls'], ['in message.tool_calls or []', 'in (message.tool_calls or [])[:1]']],
  [['keeps-text-beside-call'], ["message.content or ''", "'' if message.tool_calls else message.content"]],
  [['string-arguments'], ['given if given is string else ', '']],
  [['null-content'], ["message.content or ''", 'message.content']],
  [['role-order'], [START, `{%- if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}${START}`]],
  [
    ['prefix-after-tool', 'prefix-after-user', 'prefix-after-reasoning'],
    ["'</tool_call>'", "'</tool_call>' + (' ' if messages[-1].role == 'assistant' else '')"],
  ],
  [['generation-prompt'], [PROMPT, "{{- '<|im_start|>assistant\\n<think>' }}"]],
  [['single-bos'], [START, `{{- bos_token + bos_token }}${START}`]],
  [['stop-trained'], ["{{- '<|im_end|>' }}\n    {%- endgeneration %}", "{%- endgeneration %}{{- '<|im_end|>' }}"]],
  [['date-independent'], [START, `{{- strftime_now('%Y') }}${START}`]],
  [['portable-syntax'], [START, `{{- true }}${START}`]],
  [['renders'], ['{%- endfor %}\n{%- if add', '{%- if add']],
  [['renders'], [START, `{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}${START}`]],
])('one fault fails only %s', (checks, edit) => expect(failed(edited(edit))).toEqual(checks));

test('a prefix that is kept by dropping content does not pass', () => {
  const noCalls = auditTemplate(edited(['in message.tool_calls', 'in []']));
  expect(['keeps-tool-calls', 'prefix-after-tool'].map((name) => first(noCalls, name).result)).toEqual([
    'fail',
    'skipped',
  ]);
  const noReasoning = auditTemplate(edited(['if message.reasoning_content', 'if false']));
  expect(first(noReasoning, 'keeps-reasoning').result).toBe('fail');
  const strips = edited(
    ['if message.reasoning_content', 'if false'],
    ["message.content or ''", "(message.content or '').split('</think>')[-1]"],
  );
  expect(first(auditTemplate(strips), 'prefix-after-reasoning').result).toBe('fail');
});

test('a failure shows both renders, and the switch that cures it', () => {
  const audit = auditTemplate(edited(DROPS_REASONING));
  const { difference, cure, scenario } = first(audit, 'prefix-after-reasoning');
  expect(difference.sides.map(({ tokens }) => tokens[0])).toEqual([
    { id: 103, text: '<think>' },
    { id: 51, text: 'T' },
  ]);
  expect(countForks(audit.traces[scenario])).toBe(1);
  expect(cure).toEqual({ keep_all: true });
  expect(failed({ ...edited(DROPS_REASONING), kwargs: cure })).toEqual([]);
  expect(failed({ ...edited(), kwargs: cure })).toEqual(['template-arguments']);
});

test('thinking is tried on and off', () => {
  const prefill = `${PROMPT}{{- '<think></think>' if enable_thinking is false else '' }}`;
  const found = failures(auditTemplate(edited([PROMPT, prefill]))).map(({ check, scenario }) => `${check} ${scenario}`);
  expect(found).toEqual(['generation-prompt chat/thinking-off', 'generation-prompt tool/thinking-off']);
});

test('what only the tokenizer or the stop set shows', () => {
  const { files } = edited();
  expect(failed({ files, encoder: tokenizer({ merges: ['Ċ T'] }) })).toEqual(['turn-join']);
  expect(failed({ files, encoder: tokenizer({ markers: MARKERS.slice(1) }) })).toEqual(['single-token-markers']);
  const stopping = (ids) => failed({ files: { ...files, stops: { ids, origin: 'config' } }, encoder: tokenizer() });
  expect([stopping([101]), stopping([102]), stopping([101, 104])]).toEqual([[], ['stop-token'], ['stop-token']]);
  const withBos = edited([START, `{{- bos_token }}${START}`]);
  expect(failed(withBos)).toEqual([]);
  expect(failed({ ...withBos, encoder: tokenizer({ addsBos: true }) })).toEqual(['single-bos']);
});

test("a user's own conversation", () => {
  const conversation = readConversation([
    { role: 'user', content: 'Hello' },
    { role: 'assistant', content: 'Hi "you"\n', reasoning_content: 'Be brief' },
    { role: 'user', content: 'Bye' },
  ]);
  expect(failures(auditConversation(edited(), conversation))).toEqual([]);
  const found = failures(auditConversation(edited(DROPS_REASONING), conversation));
  expect(found.map(({ check }) => check)).toEqual(['keeps-reasoning', 'prefix-after-reasoning']);
  expect(() => readConversation({ messages: [{ content: 'a' }] })).toThrow('messages[0].role');
});

test.each([true, false])("where a run's ids differ from its template (tokenizer: %s)", (onIds) => {
  const { vocabulary } = tokenizer();
  const trace = auditTemplate(edited()).traces.reasoning;
  const compare = (input) => new RolloutComparer(onIds ? input : { files: input.files }).compare(trace, vocabulary);
  expect(compare(edited())).toMatchObject([{ result: 'pass' }]);
  const offset = trace.nodes[1].tokenIds.indexOf(103);
  expect(compare(edited(DROPS_REASONING))).toMatchObject([
    { result: 'fail', address: { node: 1, offset }, cure: { keep_all: true } },
  ]);
});
