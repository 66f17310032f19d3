import { describe, expect, test } from 'vitest';
import { readTemplateFiles } from './files';
import { ChatTemplate } from './render';

const compile = (source) => new ChatTemplate({ source, tokens: { eos_token: '</s>' } });
const render = (source, kwargs) => compile(source).render({ messages: [], kwargs, now: new Date(2026, 0, 5) });
function refusal(source) {
  try {
    return render(source);
  } catch ({ kind }) {
    return kind;
  }
}

test.each([
  ['{{ none }} {{ true }} {{ false|string }} {{ tools }}{{ missing }}', 'None True False None'],
  ['{{ {"a": [1, 2.0, "it\'s", none]} }}', `{'a': [1, 2.0, "it's", None]}`],
  ['{{ "\\n a \\n".strip("\\n") }}|{{ "xxa".lstrip("x") }}|{{ none|trim }}', ' a |a|None'],
  ['{% for i in [1, 2, 3] %}{{ i }}{% if i == 2 %}{% continue %}{% endif %},{% endfor %}', '1,23,'],
  ['{% for i in [1, 2] %}{{ seen }}{% set seen = i %}{% endfor %}{% for i in missing %}x{% endfor %}', ''],
  ['{{ [1] == [1] }} {{ "" == 0 }} {{ missing == none }} {{ {} is iterable }}', 'True False False True'],
  ['{{ {"b": "é", "a": []}|tojson(indent=1, sort_keys=true) }}', '{\n "a": [],\n "b": "é"\n}'],
  ['{% for k, v in {"items": 1}.items() %}{{ k }}{% endfor %} {{ "🙂"|length }} {{ "-" * 2 }}', 'items 1 --'],
  ['{% if true %}\r\na\r\n{% endif %}\r\n{{ eos_token }}\n', 'a\n</s>'],
  ['{{ strftime_now("%d %b %Y, %A %-d") }}', '05 Jan 2026, Monday 5'],
])('renders as Python does: %s', (source, text) => expect(render(source)).toBe(text));

test.each([
  ['{{ "a" + none }}', 'raised'],
  ['{{ "a" + ["b"] }}', 'raised'],
  ['{{ missing.key }}', 'raised'],
  ['{{ raise_exception("no") }}', 'raised'],
  ['{% if true %}', 'unsupported'],
  ['{{ 1|filesizeformat }}', 'unsupported'],
  ['{{ range(10 ** 9) }}', 'limit'],
  ['{{ "ab" * 10 ** 9 }}', 'limit'],
  ['{% set r = range(3000) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}', 'limit'],
  ['{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}', 'limit'],
  ['{% set n = namespace(s="a") %}{% for i in range(60) %}{% set n.s = n.s + n.s %}{% endfor %}', 'limit'],
  ['{% set n = namespace(s=[]) %}{% for i in range(60) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s }}', 'limit'],
])('refuses %s as %s', (source, kind) => expect(refusal(source)).toBe(kind));

test('null fields are dropped and reasoning is renamed, unless messages are to go as given', () => {
  const template = compile('{{ messages[0] }}');
  const messages = [{ content: null, reasoning: 'r' }];
  expect(template.render({ messages })).toBe("{'thinking': 'r', 'reasoning': 'r', 'reasoning_content': 'r'}");
  expect(template.render({ messages, asGiven: true })).toBe("{'content': None, 'reasoning': 'r'}");
});

test('gives the spans that {% generation %} marks', () => {
  const template = compile('a {%- generation %}\nbc{% endgeneration %}\nd');
  expect(template.renderMarked({ messages: [] })).toEqual({ text: 'abcd', marked: [[1, 3]] });
});

describe("a model's files", () => {
  const named = ['default', 'tool_use'].map((name) => ({ name, template: name }));
  const settings = JSON.stringify({ chat_template: named, eos_token: { content: '</s>' }, bos_token: null });

  test('the template named tool_use is taken when there are tools', () => {
    const files = readTemplateFiles({ 'tokenizer_config.json': settings, 'config.json': '{"eos_token_id": 2}' });
    expect(files.tokens).toEqual({ eos_token: '</s>' });
    expect(files.stops).toMatchObject({ ids: [2], origin: 'config.json' });
    expect([[], [{}]].map((tools) => new ChatTemplate(files).render({ messages: [], tools }))).toEqual([
      'default',
      'tool_use',
    ]);
  });

  test('chat_template.jinja comes first, and a file that was asked for before that', () => {
    const texts = { 'tokenizer_config.json': settings, 'chat_template.jinja': 'own' };
    expect(readTemplateFiles(texts)).toMatchObject({ source: 'own', toolSource: undefined });
    expect(readTemplateFiles(texts, { name: 'new.jinja', text: 'new' })).toMatchObject({
      source: 'new',
      origin: 'new.jinja',
    });
  });

  test('a malformed one is named', () => {
    expect(readTemplateFiles({})).toBeUndefined();
    expect(() =>
      readTemplateFiles({ 'chat_template.jinja': 'a', 'generation_config.json': '{"eos_token_id": "x"}' }),
    ).toThrow(/^generation_config.json: eos_token_id/);
  });
});
