import { asString, dig } from '../../support/json';
import { openAiError } from '../errors';
import type { Protocol } from '../protocol';
import { readResponsesRequest, readResponsesSampling } from './items';
import { ResponsesReducer } from './reducer';

export const responses: Protocol = {
  id: 'responses',
  label: 'Responses',
  path: '/v1/responses',
  streamEnd: 'response.completed',
  lengthFields: ['max_output_tokens'],
  recognisesResponse: (json) =>
    dig(json, 'object') === 'response' || /^response\./.test(asString(dig(json, 'type')) ?? ''),
  recognisesRequest: (request) => request.input !== undefined && !request.messages,
  readRequest: readResponsesRequest,
  readSampling: readResponsesSampling,
  problemsIn: ({ previous_response_id }) =>
    previous_response_id
      ? [
          {
            path: 'previous_response_id',
            message: 'the server held the earlier turns, so the model saw more than is shown.',
          },
        ]
      : [],
  createReducer: (request, faults) => new ResponsesReducer(request, faults),
  errorBody: openAiError,
};
