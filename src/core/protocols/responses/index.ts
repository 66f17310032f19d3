import { asString, dig } from '../../support/json';
import { openAiError } from '../errors';
import { type EditableProtocol, withoutFields } from '../protocol';
import { responsesBridge } from './bridge';
import { chatToResponses, responsesToChat } from './convert';
import { responsesForm } from './form';
import { readResponsesRequest } from './items';
import { ResponsesReducer } from './reducer';
import { references } from './references';

export const responses: EditableProtocol = {
  id: 'responses',
  label: 'Responses',
  path: '/v1/responses',
  countPath: '/v1/responses/input_tokens',
  streamEnd: 'response.completed',
  streamsBlocks: true,
  lengthFields: ['max_output_tokens'],
  lengthField: 'max_output_tokens',
  samplingFields: ['temperature', 'top_p', 'max_tokens'],
  recognisesResponse: (json) =>
    dig(json, 'object') === 'response' || /^response\./.test(asString(dig(json, 'type')) ?? ''),
  recognisesRequest: (request) => request.input !== undefined && !request.messages,
  readRequest: readResponsesRequest,
  readSampling: (request) =>
    withoutFields(
      request,
      /^(input|instructions|tools|include|store|previous_response_id|conversation|prompt_cache_\w+)$/,
    ),
  createReducer: (...given) => new ResponsesReducer(...given),
  errorBody: openAiError,
  toChat: responsesToChat,
  fromChat: chatToResponses,
  bridge: responsesBridge,
  references,
  form: responsesForm,
};
