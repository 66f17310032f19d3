import { type Engine, logprobFields } from './engine';

export const smg: Engine = {
  id: 'smg',
  label: 'SMG',
  // In HTTP mode it relays a worker's model list, so only its own routes give it away.
  recognises: async ({ ownedBy, call }) => ownedBy === 'self_hosted' || (await call('/workers')) !== undefined,
  reasoningField: 'reasoning_content',
  tokenFields: (_request, alternatives) => logprobFields(Math.min(alternatives, 20)),
  exactMode:
    'Sends one non-streamed call, for every logprob. Its own Chat route has no ids; ' +
    "in HTTP mode, set the kind of server to its workers' to get them.",
};
