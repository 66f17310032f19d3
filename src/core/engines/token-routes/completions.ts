import { readLogprobEntries } from '../../protocols/chat/logprob-entries';
import { toUtf8 } from '../../support/bytes';
import { decodeNumbers, decodeTokenIds, ShapeError } from '../../support/decode';
import { asArray, asNumber, asString, dig, isObject, type JsonObject } from '../../support/json';
import type { Continuation, Score, TokenCall, TokenRoutes } from './routes';

async function complete({ post, model, ids, alternatives }: TokenCall, fields: JsonObject): Promise<Continuation> {
  const choice = dig(
    await post('/v1/completions', { model, prompt: ids, logprobs: alternatives, ...fields }),
    'choices',
    0,
  );
  const sampled = decodeTokenIds(dig(choice, 'token_ids'), 'choices[0].token_ids');
  const column = (name: string) => asArray(dig(choice, 'logprobs', name));
  const aligned = column('token_logprobs').length === sampled.length;
  // The same entries as Chat's, only stored column by column.
  const entries = readLogprobEntries(
    column('tokens').map((token, step) => ({
      token,
      top_logprobs: Object.entries(column('top_logprobs')[step] ?? {}).map(([other, logprob]) => ({
        token: other,
        logprob,
      })),
    })),
    'choices[0].logprobs',
  );
  return {
    text: asString(dig(choice, 'text')) ?? '',
    finishReason: asString(dig(choice, 'finish_reason')),
    tokens: {
      ids: sampled,
      logprobs: aligned ? decodeNumbers(column('token_logprobs'), 'choices[0].logprobs.token_logprobs') : undefined,
      alternatives: entries.length === sampled.length ? entries.map((entry) => entry.alternatives) : undefined,
    },
  };
}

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

export const vllmRoutes: TokenRoutes = {
  tokenize: (call, model, prompt) => call('/tokenize', { model, prompt, add_special_tokens: false }),
  generate: (call, sampling) =>
    complete(call, { ...sampling, return_token_ids: true, return_tokens_as_token_ids: true }),

  async score({ post, model, ids, alternatives }, from) {
    const reply = await post('/v1/completions', {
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
  // It gives ids only in place of the text.
  generate: (call, sampling) => complete(call, { ...sampling, detokenize: false }),
};
