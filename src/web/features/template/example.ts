import type { TemplateFiles } from '../../../core/template/files';

/** No model's. Like many real ones, it drops earlier reasoning unless a switch says otherwise. */
export const EXAMPLE: TemplateFiles = {
  origin: 'example.jinja',
  tokens: { eos_token: '<|end|>' },
  source: String.raw`{#- An example, and no model's template. Edit it, or drop your own. #}
{%- if tools %}
  {{- '<|turn|>system\nYou can call these tools:' }}
  {%- for tool in tools %}
    {{- '\n' + tool | tojson }}
  {%- endfor %}
  {{- '<|end|>\n' }}
{%- endif %}
{%- for message in messages %}
  {%- if message.role not in ['system', 'user', 'assistant', 'tool'] %}
    {{- raise_exception('Unknown role: ' + message.role) }}
  {%- endif %}
  {{- '<|turn|>' + message.role + '\n' }}
  {#- Reasoning is written only until the user speaks again. #}
  {%- set later = messages[loop.index:] | map(attribute='role') | list %}
  {%- if message.reasoning_content and (keep_reasoning or 'user' not in later) %}
    {{- '<think>\n' + message.reasoning_content + '\n</think>\n' }}
  {%- endif %}
  {%- if message.content is string %}
    {{- message.content }}
  {%- else %}
    {%- for part in message.content or [] %}
      {{- part.text if part.type == 'text' else '<|image|>' }}
    {%- endfor %}
  {%- endif %}
  {%- for call in message.tool_calls or [] %}
    {%- set given = call.function.arguments %}
    {{- '<call>{"name": "' + call.function.name + '", "arguments": ' }}
    {{- given if given is string else given | tojson }}
    {{- '}</call>' }}
  {%- endfor %}
  {{- '<|end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|turn|>assistant\n' }}
{%- endif %}
`,
};

export const EXAMPLE_CONVERSATION = JSON.stringify(
  {
    messages: [
      { role: 'user', content: 'Is 91 prime?' },
      { role: 'assistant', reasoning_content: 'Try 7.', content: 'No, it is 7 times 13.' },
      { role: 'user', content: 'And 97?' },
      { role: 'assistant', content: 'Yes.' },
    ],
    tools: [],
  },
  null,
  2,
);
