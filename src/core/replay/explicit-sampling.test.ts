import { expect, test } from 'vitest';
import { engineOf } from '../engines';
import { explicitSampling } from './server';

const REQUEST = { messages: [], chat_template_kwargs: {}, max_completion_tokens: 9, seed: 1, xtc_probability: 0.5 };

function sentTo(id) {
  const engine = engineOf(id);
  const { sampling, notes } = explicitSampling({ engine, defaults: {} }, REQUEST, 2);
  return { body: engine.tokenRoutes.generateRequest({ ids: [1, 2], alternatives: 0 }, sampling), notes };
}

test.each(['llama.cpp', 'vllm'])('a sampler field that is not known here goes to %s with the ids', (id) => {
  const { body, notes } = sentTo(id);
  expect(body).toMatchObject({ prompt: [1, 2], seed: 1, xtc_probability: 0.5 });
  expect(Object.keys(body).filter((name) => /messages|template|max_completion/.test(name))).toEqual([]);
  expect(notes.join()).not.toContain('Left out');
});

test('a field that the route would refuse is left out, and named', () => {
  const { body, notes } = sentTo('sglang');
  expect(body.sampling_params).toMatchObject({ sampling_seed: 1, max_new_tokens: 9 });
  expect(JSON.stringify(body)).not.toContain('xtc_probability');
  expect(notes).toContain('Left out, as SGLang does not take them with ids: xtc_probability.');
});
