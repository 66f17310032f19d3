import { messages } from '../../protocols';
import { readError } from '../../protocols/reducer';
import { decode, jsonObject } from '../../support/decode';
import { asNumber, asString, dig, isObject } from '../../support/json';
import type { Importer } from '../importer';
import { hasKeys, labelOf, only } from '../shared/fields';
import { type LoggedCall, loggedTrace } from './logged-call';

const customIdOf = (record: unknown) => labelOf(dig(record, 'custom_id'));

/** OpenAI's batches keep the request under `body`, and Anthropic's under `params`. */
function requestOf(line: unknown): LoggedCall {
  const key = hasKeys(line, 'params') ? 'params' : 'body';
  return { request: decode(jsonObject, dig(line, key), key), likely: key === 'params' ? messages : undefined };
}

function outcomeOf(line: unknown): LoggedCall {
  const result = dig(line, 'result');
  if (result) {
    const response = dig(result, 'message');
    const reported = readError(dig(result, 'error')) ?? readError(result);
    const unsent = { type: asString(dig(result, 'type')) ?? 'Error', message: 'The batch gave this request no reply.' };
    return response ? { response } : { error: reported ?? unsent };
  }
  const status = asNumber(dig(line, 'response', 'status_code'));
  return { response: dig(line, 'response', 'body'), status, error: readError(line) };
}

/** Shown as an unanswered prompt until the output line with the same `custom_id` replaces it. */
export const batchInput: Importer = {
  id: 'batch-input',
  recognises: (record) =>
    customIdOf(record) !== undefined &&
    isObject(dig(record, 'body') ?? dig(record, 'params')) &&
    !batchOutput.recognises(record),
  read(record, fallbackId) {
    const id = customIdOf(record) ?? fallbackId;
    return { ...only(loggedTrace(id, [requestOf(record)])), belongsTo: { trace: id }, rank: 0 };
  },
};

export const batchOutput: Importer = {
  id: 'batch-output',
  recognises: (record) =>
    customIdOf(record) !== undefined &&
    !hasKeys(record, 'request') &&
    ['response', 'result', 'error'].some((key) => dig(record, key)),
  read(record, fallbackId, related) {
    const id = customIdOf(record) ?? fallbackId;
    const input = related.findLast((other) => batchInput.recognises(other) && customIdOf(other) === id);
    return { ...only(loggedTrace(id, [{ ...(input ? requestOf(input) : {}), ...outcomeOf(record) }])), rank: 1 };
  },
};
