import { asArray, asNumber, asString, dig } from '../../support/json';
import { type LogprobEntry, readLogprobEntries } from '../chat/logprob-entries';
import { idsIn } from '../chat/reducer';
import { withoutFields } from '../protocol';
import { type Output, tokenRouteProtocol } from '../token-route';

/** Each id's entry. Tokens that end inside a character have none, and lend their bytes to the next entry. */
function alignEntries(ids: Int32Array, entries: LogprobEntry[]): LogprobEntry[] {
  const aligned = Array.from(ids, (): LogprobEntry => ({ label: '', logprob: Number.NaN }));
  let next = 0;
  for (const entry of entries) {
    const borrows = entry.ownBytes !== undefined && (entry.bytes?.length ?? 0) > entry.ownBytes.length;
    const offset = ids.indexOf(entry.tokenId ?? -1, next + Number(borrows));
    if (offset < 0) break;
    if (offset === next || entry.ownBytes) aligned[offset] = { ...entry, bytes: entry.ownBytes ?? entry.bytes };
    next = offset + 1;
  }
  return aligned;
}

const isResult = (json: unknown) => typeof dig(json, 'content') === 'string' && typeof dig(json, 'stop') === 'boolean';

function readOutput(result: unknown, position: number): Output {
  const ids = asArray(dig(result, 'tokens')).length ? idsIn(dig(result, 'tokens'), 'tokens') : undefined;
  const entries = readLogprobEntries(dig(result, 'completion_probabilities'), 'completion_probabilities');
  const isLast = dig(result, 'stop') === true;
  return {
    index: asNumber(dig(result, 'index')) ?? position,
    text: asString(dig(result, 'content')) ?? '',
    ids,
    // Only a whole reply lists every id. A stream leaves out the id with the entry.
    entries: ids && isLast && dig(result, 'completion_probabilities') ? alignEntries(ids, entries) : entries,
    finishReason: isLast ? (dig(result, 'stop_type') === 'limit' ? 'length' : 'stop') : undefined,
    matchedStop: asString(dig(result, 'stopping_word')) || undefined,
    usage: {
      promptTokens: asNumber(dig(result, 'tokens_evaluated')),
      completionTokens: asNumber(dig(result, 'tokens_predicted')),
    },
  };
}

export const readLlamaFrame = (json: unknown) => ({
  outputs: [json].flat().filter(isResult).map(readOutput),
  model: asString(dig(json, 'model')),
});

export const llamaCompletion = tokenRouteProtocol({
  id: 'llama-completion',
  label: 'llama.cpp /completion',
  path: '/completion',
  lastFrame: '"stop": true',
  lengthFields: ['n_predict'],
  idsAdvice: 'Send the prompt as ids, with "return_tokens": true and no stream.',
  recognisesRequest: (request) => request.prompt !== undefined && request.n_predict !== undefined,
  recognisesResponse: (json) => [json].flat().some(isResult),
  promptOf: (request) => request.prompt,
  readSampling: (request) => withoutFields(request, /^(prompt|n_probs)$/),
  frameReader: () => readLlamaFrame,
});
