import { recogniseProtocol } from '../../protocols';
import { readError } from '../../protocols/reducer';
import { decode, jsonObject } from '../../support/decode';
import { asNumber, asString, dig, isObject, tryParseJson } from '../../support/json';
import type { Importer } from '../importer';
import { inspectSample } from '../inspect/log';
import { minimal } from '../minimal';
import { episodeOf, taskOfPrompt } from '../shared/episode';
import { Fields, hasArrays, hasKeys, labelOf, only, rewardsOf } from '../shared/fields';
import { Problems } from '../shared/problems';
import { TraceBuilder } from '../shared/trace-builder';
import { loggedCallTrace } from './logged-call';

const parsed = (value: unknown) => (typeof value === 'string' ? (tryParseJson(value) ?? value) : value);

/** Either half of a pair may be JSON text, and may be wrapped with its headers. */
function bodyOf(half: unknown): unknown {
  const outer = parsed(half);
  return parsed(dig(outer, 'body') ?? outer);
}

export const requestResponsePair: Importer = {
  id: 'request-response-pair',
  recognises: (record) => hasKeys(record, 'request') && (hasKeys(record, 'response') || hasKeys(record, 'error')),
  read(record, fallbackId) {
    const sent = bodyOf(dig(record, 'request'));
    const received = parsed(dig(record, 'response'));
    const response = bodyOf(received);
    const id = dig(record, 'id') ?? dig(record, 'request_id') ?? dig(record, 'custom_id') ?? dig(response, 'id');
    const statuses = [received, record].flatMap((holder) => [dig(holder, 'status_code'), dig(holder, 'status')]);
    return only(
      loggedCallTrace(labelOf(id) ?? fallbackId, {
        request: sent === undefined ? undefined : decode(jsonObject, sent, 'request'),
        response,
        status: statuses.map(asNumber).find((status) => status),
        error: dig(record, 'error') ? readError(record) : undefined,
      }),
    );
  },
};

/** A completion, a Responses object or an Anthropic message, saved without its request. */
export const bareResponse: Importer = {
  id: 'bare-response',
  recognises: (record) =>
    isObject(dig(record, 'choices', 0, 'message')) ||
    dig(record, 'object') === 'text_completion' ||
    (dig(record, 'object') === 'response' && hasArrays(record, 'output')) ||
    (dig(record, 'type') === 'message' && hasArrays(record, 'content')),
  read(record, fallbackId) {
    // Some logs add the request's messages to the response.
    const request = hasArrays(record, 'messages') ? { messages: dig(record, 'messages') } : undefined;
    return only(loggedCallTrace(labelOf(dig(record, 'id')) ?? fallbackId, { request, response: record }));
  },
};

/** Messages and nothing else, in Chat or Messages. Each assistant message counts as a turn. */
export const conversation: Importer = {
  id: 'conversation',
  recognises: (record) =>
    hasArrays(record, 'messages') &&
    [inspectSample, minimal, requestResponsePair, bareResponse].every((other) => !other.recognises(record)),
  read(record, fallbackId) {
    const fields = new Fields(record, '', new Problems());
    const id = fields.label('id') ?? fallbackId;
    const { response, ...request } = fields.wire;
    if (bareResponse.recognises(response)) return only(loggedCallTrace(id, { request, response }));
    const { messages, tools } = recogniseProtocol(request).readRequest(request);
    const model = asString(request.model);
    const builder = new TraceBuilder(tools);
    if (typeof response === 'string' && messages.at(-1)?.role !== 'assistant') {
      messages.push({ role: 'assistant', content: response });
    }
    builder.addTranscript(messages, { model });
    const firstReply = messages.findIndex(({ role }) => role === 'assistant');
    return only({
      ...builder.build(id),
      model,
      episode: episodeOf({ task: taskOfPrompt(firstReply < 0 ? messages : messages.slice(0, firstReply)) }),
      rewards: rewardsOf(fields.number('reward')),
      problems: fields.problems.found,
    });
  },
};
