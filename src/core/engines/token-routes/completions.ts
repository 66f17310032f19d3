import { completions } from '../../protocols/completions';
import { toUtf8 } from '../../support/bytes';
import { asArray, asNumber, asString, dig, isObject, type JsonObject } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import type { Score, TokenRoutes } from './routes';

function readPromptLogprob(listed: unknown, id: number): Score {
  const all = Object.entries(isObject(listed) ? listed : {}).map(([key, entry]) => ({
    tokenId: Number(key),
    text: asString(dig(entry, 'decoded_token')) ?? '',
    logprob: asNumber(dig(entry, 'logprob')) ?? Number.NaN,
    rank: asNumber(dig(entry, 'rank')) ?? 0,
  }));
  const own = all.find(({ tokenId }) => tokenId === id);
  // The actual token is listed whatever its rank, and would pass for the next best.
  const top = all.filter(({ rank }) => rank <= all.length).sort((a, b) => b.logprob - a.logprob);
  return {
    logprob: own?.logprob ?? Number.NaN,
    bytes: own?.text && !own.text.includes('\ufffd') ? toUtf8(own.text) : undefined,
    alternatives: top.length ? top.map(({ rank: _rank, ...alternative }) => alternative) : undefined,
  };
}

const requestWith =
  (idFields: JsonObject): TokenRoutes['generateRequest'] =>
  ({ model, ids, alternatives }, sampling) => ({
    model,
    prompt: ids,
    logprobs: alternatives,
    ...sampling,
    ...idFields,
  });

export const vllmRoutes: TokenRoutes = {
  tokenize: (call, model, prompt) => call('/tokenize', { model, prompt, add_special_tokens: false }),
  protocol: completions,
  generateRequest: requestWith({ return_token_ids: true, return_tokens_as_token_ids: true }),

  async score({ post, model, ids, alternatives }, from) {
    const reply = await post(completions, {
      model,
      prompt: ids,
      max_tokens: 1,
      temperature: 1,
      prompt_logprobs: alternatives,
    });
    const listed = asArray(dig(reply, 'choices', 0, 'prompt_logprobs'));
    if (listed.length !== ids.length)
      throw new ShapeError('choices[0].prompt_logprobs', `has ${listed.length} entries for ${ids.length} ids`);
    return ids.slice(from).map((id, step) => readPromptLogprob(listed[from + step], id));
  },
};

export const tensorRtLlmRoutes: TokenRoutes = {
  tokenize: (call, model, prompt) => call('/_internal/tokenize', { model, prompt }),
  protocol: completions,
  // It gives ids only in place of the text.
  generateRequest: requestWith({ detokenize: false }),
};
