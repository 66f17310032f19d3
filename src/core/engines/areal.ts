import { dig } from '../support/json';
import type { Engine } from './engine';

export const areal: Engine = {
  id: 'areal',
  label: 'AReaL',
  recognises: async ({ ownedBy, call }) => !ownedBy && dig(await call('/health'), 'initialized') !== undefined,
  chatPath: '/chat/completions',
  reasoningField: 'reasoning_content',
  tokenFields: () => ({}),
  exactMode: 'AReaL gives ids and logprobs only by exporting a rollout, which deletes it, so none are asked for.',
};
