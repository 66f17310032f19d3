import { FIELDS } from '../sampling/fields';
import { everywhere, on, valuesIn } from '../sampling/rules';
import { asString, dig } from '../support/json';
import { type Engine, logprobFields } from './engine';

export const ollama: Engine<'ollama'> = {
  id: 'ollama',
  label: 'Ollama',
  // It lists a model's namespace as its owner, and every id has a tag: `qwen3:8b` of "library", `hf.co/me/model:Q4` of "me".
  recognises: ({ models }) =>
    models.some(({ ownedBy }) => ownedBy === 'library') ||
    (models.length > 0 &&
      models.every(({ id = '', ownedBy }) => id.includes(':') && id.split('/').at(-2) === (ownedBy ?? ''))),
  reasoningField: 'reasoning',
  tokenFields: (_request, alternatives) => logprobFields(alternatives),
  respellBridged: ({ chat_template_kwargs: kwargs, ...request }) =>
    dig(kwargs, 'enable_thinking') === false ? { ...request, reasoning_effort: 'none' } : request,
  exactMode: 'Sends one non-streamed call, for every logprob. It has no way to give ids.',

  sampling: {
    routes: ['chat', 'messages', 'completions'],
    layers: [
      { source: 'builtin', from: { temperature: 1, top_p: 1 }, reads: on(['chat', 'completions'], FIELDS) },
      { source: 'model_config', from: 'model', reads: everywhere(FIELDS) },
      { source: 'builtin', from: { temperature: 0.8, top_p: 0.9 }, reads: on(['messages'], FIELDS) },
      {
        source: 'builtin',
        from: { top_k: 40, min_p: 0, repetition_penalty: 1, presence_penalty: 0, frequency_penalty: 0 },
        reads: everywhere(FIELDS),
      },
    ],
    drops: ['top_k', 'min_p', 'repetition_penalty'],
    onRoute: { messages: { drops: ['min_p', 'repetition_penalty'] } },
    ignoredLengthNames: ['max_completion_tokens'],
    topKOff: 0,
  },

  async reportSampling(call, model) {
    const shown = await call('/api/show', { model });
    if (shown === undefined) return undefined;
    const lines = (asString(dig(shown, 'parameters')) ?? '').matchAll(/^(\w+)\s+(-?[\d.]+)\s*$/gm);
    const parameters = Object.fromEntries(Array.from(lines, ([, name, value]) => [name, Number(value)]));
    return { route: '/api/show', values: {}, modelFile: valuesIn(parameters) };
  },
};
