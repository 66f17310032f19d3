import { FIELDS, NEUTRAL } from '../sampling/fields';
import { everywhere } from '../sampling/rules';
import { dig } from '../support/json';
import type { Engine } from './engine';

export const areal: Engine<'areal'> = {
  id: 'areal',
  label: 'AReaL',
  recognises: async ({ ownedBy, call }) => !ownedBy && dig(await call('/health'), 'initialized') !== undefined,
  paths: { chat: '/chat/completions' },
  reasoningField: 'reasoning_content',
  tokenFields: () => ({}),
  exactMode: 'AReaL gives ids and logprobs only by exporting a rollout, which deletes it, so none are asked for.',

  sampling: {
    routes: ['chat', 'messages'],
    layers: [{ source: 'builtin', from: NEUTRAL, reads: everywhere(FIELDS) }],
    drops: ['top_k', 'min_p', 'repetition_penalty'],
    zeroIsUnset: ['top_p'],
    lengthWithoutLimit: 512,
    readsNestedKwargs: true,
    topKOff: -1,
  },
};
