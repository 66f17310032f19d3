import { readError } from '../../protocols/reducer';
import { decode, jsonObject, wholeNumber } from '../../support/decode';
import { asNumber, asObject, dig, isObject, tryParseJson } from '../../support/json';
import type { ImportedRecord, Importer } from '../importer';
import { Fields, hasArrays, hasKeys, labelOf, numbersIn, only, readerOf } from '../shared/fields';
import { LABEL_FIELDS, type Labels, mergeLabels, withLabels } from '../shared/labels';
import { Problems } from '../shared/problems';
import { idsGivenBy, idsNamedBy, type LoggedCall, loggedTrace } from './logged-call';

/** What a logger adds to a request's own fields. */
const ROW_KEYS = ['response', 'session', ...Object.keys(LABEL_FIELDS)];

const readStep = readerOf(wholeNumber);

const parsed = (value: unknown) => (typeof value === 'string' ? (tryParseJson(value) ?? value) : value);

/** Either half of a pair may be JSON text, and may be wrapped with its headers. */
function bodyOf(half: unknown): unknown {
  const outer = parsed(half);
  return parsed(dig(outer, 'body') ?? outer);
}

const sessionOf = (row: unknown) => labelOf(dig(row, 'session'));

/** Undefined for a row that has only labels. */
function callIn(row: unknown): LoggedCall | undefined {
  // Some logs add the request's messages to the response, and some the response to the request.
  if (bareResponse.recognises(row))
    return { request: hasArrays(row, 'messages') ? { messages: dig(row, 'messages') } : undefined, response: row };
  if (!requestResponsePair.recognises(row)) {
    const request = Object.entries(asObject(row) ?? {}).filter(([key]) => !ROW_KEYS.includes(key));
    const response = dig(row, 'response');
    return bareResponse.recognises(response) ? { request: Object.fromEntries(request), response } : undefined;
  }
  const sent = bodyOf(dig(row, 'request'));
  const received = parsed(dig(row, 'response'));
  const statuses = [received, row].flatMap((holder) => [dig(holder, 'status_code'), dig(holder, 'status')]);
  return {
    request: sent === undefined ? undefined : decode(jsonObject, sent, 'request'),
    response: bodyOf(received),
    status: statuses.map(asNumber).find((status) => status),
    error: dig(row, 'error') ? readError(row) : undefined,
  };
}

/** Unlike in a PATCH, null takes nothing back: loggers write it on every row that has no value. */
const labelsIn = (row: Fields): Labels => ({
  reward: row.number('reward'),
  metrics: numbersIn(row.wire.metrics),
  task: row.label('task'),
  group: row.label('group'),
  step: row.optional('step', readStep),
});

function idsNamedIn(row: unknown): string[] {
  const call = requestResponsePair.recognises(row) && callIn(row);
  return call ? idsNamedBy(call) : [];
}

/** A row, with the later rows that share its session or go on from its response. Of each label, the last value counts. */
export function readRows(first: unknown, ownId: string, related: unknown[]): ImportedRecord {
  const session = sessionOf(first);
  const joins = (row: unknown) => (sessionOf(row) ? sessionOf(row) === session : idsNamedIn(row).length > 0);
  const rows = [first, ...related.filter(joins)];
  const problems = new Problems();
  const labels = rows.map((row) => labelsIn(new Fields(row, '', problems))).reduce(mergeLabels, {});
  const trace = loggedTrace(
    session ?? ownId,
    rows.flatMap((row) => callIn(row) ?? []),
  );
  return {
    ...only(withLabels({ ...trace, problems: [...trace.problems, ...problems.found] }, labels)),
    session,
    responseIds: { names: idsNamedIn(first), gives: idsGivenBy(trace) },
  };
}

export const requestResponsePair: Importer = {
  id: 'request-response-pair',
  recognises: (record) => hasKeys(record, 'request') && (hasKeys(record, 'response') || hasKeys(record, 'error')),
  read(record, fallbackId, related) {
    const ownId = dig(record, 'id') ?? dig(record, 'request_id') ?? dig(record, 'custom_id');
    return readRows(record, labelOf(ownId ?? dig(bodyOf(dig(record, 'response')), 'id')) ?? fallbackId, related);
  },
};

/** A session's labels on a row of their own, since a reward is known only after the last call was logged. */
export const sessionLabels: Importer = {
  id: 'session-labels',
  recognises: (record) =>
    sessionOf(record) !== undefined &&
    Object.keys(LABEL_FIELDS).some((key) => hasKeys(record, key)) &&
    !['request', 'response', 'messages'].some((key) => hasKeys(record, key)) &&
    !bareResponse.recognises(record),
  read: readRows,
};

/** A completion, a Responses object or an Anthropic message, saved without its request. */
export const bareResponse: Importer = {
  id: 'bare-response',
  recognises: (record) =>
    isObject(dig(record, 'choices', 0, 'message')) ||
    dig(record, 'object') === 'text_completion' ||
    (dig(record, 'object') === 'response' && hasArrays(record, 'output')) ||
    (dig(record, 'type') === 'message' && hasArrays(record, 'content')),
  read: (record, fallbackId, related) => readRows(record, labelOf(dig(record, 'id')) ?? fallbackId, related),
};
