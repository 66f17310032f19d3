import { asArray, dig } from '../../support/json';
import { readTool } from '../chat/message';
import { anthropicError } from '../errors';
import { type EditableProtocol, withoutFields } from '../protocol';
import { BridgedReply, errorEvent, PING, replacedArguments } from './bridge/reply';
import { bridgeRequest } from './bridge/request';
import { chatToMessages, messagesToChat } from './convert';
import { messagesForm } from './form';
import { readMessagesConversation } from './message';
import { MessagesReducer } from './reducer';

const OWN_TYPE = /^(message(_start|_delta|_stop)?|content_block_\w+|ping|error)$/;
const OWN_BLOCK = /^(tool_use|tool_result|thinking|redacted_thinking|image|document)$/;

export const messages: EditableProtocol = {
  id: 'messages',
  label: 'Messages',
  path: '/v1/messages',
  countPath: '/v1/messages/count_tokens',
  headers: [['anthropic-version', '2023-06-01']],
  keyHeader: 'x-api-key',
  streamEnd: 'message_stop',
  streamsBlocks: true,
  needsLength: true,
  samplingFields: ['temperature', 'top_p', 'top_k', 'max_tokens'],
  recognisesResponse: (json) => OWN_TYPE.test(String(dig(json, 'type'))),
  // A request with none of these marks reads the same as Chat.
  recognisesRequest: (request) =>
    Boolean(request.system) ||
    asArray(request.messages).some((message) =>
      asArray(dig(message, 'content')).some((block) => OWN_BLOCK.test(String(dig(block, 'type')))),
    ),
  readRequest: (request) => ({
    messages: readMessagesConversation(request),
    tools: asArray(request.tools).map(readTool),
  }),
  readSampling: (request) => withoutFields(request, /^(messages|system|tools)$/),
  createReducer: (request, faults) => new MessagesReducer(request, faults),
  errorBody: anthropicError,
  toChat: messagesToChat,
  fromChat: chatToMessages,
  bridge: {
    setting: 'messages',
    request: bridgeRequest,
    reply: (id, request) => new BridgedReply(id, request),
    notes: replacedArguments,
    ping: PING,
    errorEvent,
  },
  form: messagesForm,
};
