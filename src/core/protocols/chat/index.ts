import { dig } from '../../support/json';
import { openAiError } from '../errors';
import { type EditableProtocol, withoutFields } from '../protocol';
import { chatForm } from './form';
import { ChatReducer } from './reducer';
import { readChatRequest } from './request';

export const chat: EditableProtocol = {
  id: 'chat',
  label: 'Chat Completions',
  path: '/v1/chat/completions',
  streamEnd: '[DONE]',
  lengthFields: ['max_completion_tokens'],
  takesTokenFields: true,
  recognisesResponse: (json) => Boolean(dig(json, 'choices', 0, 'message') ?? dig(json, 'choices', 0, 'delta')),
  // It has no mark of its own, and is what a request is taken for when no other protocol's shows.
  recognisesRequest: () => false,
  readRequest: readChatRequest,
  readSampling: (request) => withoutFields(request, /^(messages|system|tools)$/),
  createReducer: (...given) => new ChatReducer(...given),
  errorBody: openAiError,
  toChat: (body) => ({ body, lost: [] }),
  fromChat: (body) => ({ body, lost: [] }),
  form: chatForm,
};
