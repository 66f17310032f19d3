import { readLogprobEntries } from '../../protocols/chat/logprob-entries';
import { llamaCompletion } from '../../protocols/llama-completion';
import { asArray, dig, type JsonObject } from '../../support/json';
import { at } from '../../support/lists';
import type { CompletionTokens } from '../../trace/turn';
import type { Score, TokenCall, TokenRoutes } from './routes';

/** How far down the ranking a token is looked for, in turn. The last is the whole vocabulary, and is slow. */
const SEARCH_DEPTHS = [50, 2000, 1_000_000];

/** The raw logprob of the id at `position`, from the candidates that follow the ids before it. */
async function scoreOne({ post, model, ids, alternatives }: TokenCall, position: number): Promise<Score> {
  // No entry is sent for a token that is part of a character, so force a whole one. Logprobs are taken before the bias.
  const forced = { model, prompt: ids.slice(0, position), n_predict: 1, logit_bias: [['a', 1000]], temperature: 0 };
  for (const depth of position ? SEARCH_DEPTHS : []) {
    const answer = await post(llamaCompletion, { ...forced, n_probs: depth });
    const listed = asArray(dig(answer, 'completion_probabilities', 0, 'top_logprobs'));
    const own = listed.find((entry) => dig(entry, 'id') === ids[position]);
    if (own)
      return at(
        readLogprobEntries([{ ...(own as JsonObject), top_logprobs: listed.slice(0, alternatives) }], 'top_logprobs'),
        0,
      );
    if (listed.length < depth) break;
  }
  return { logprob: Number.NaN };
}

/** Scores the tokens at `offsets` of a completion that follows `call.ids`. The others keep what they have. */
export async function withScoresAt(call: TokenCall, completion: CompletionTokens, offsets: number[]) {
  const { ids, logprobs, pieces, alternatives } = completion;
  const sequence = { ...call, ids: [...call.ids, ...ids] };
  const scores = Array.from(
    ids,
    (_id, offset): Score => ({
      logprob: logprobs?.[offset] ?? Number.NaN,
      bytes: pieces?.[offset],
      alternatives: alternatives?.[offset],
    }),
  );
  for (const offset of offsets) scores[offset] = await scoreOne(sequence, call.ids.length + offset);
  return {
    ids,
    logprobs: Float64Array.from(scores, ({ logprob }) => logprob),
    pieces: scores.map(({ bytes }) => bytes),
    alternatives: scores.map((score) => score.alternatives),
  };
}

export const llamaRoutes: TokenRoutes = {
  tokenize: (call, model, content) => call('/tokenize', { model, content }),
  protocol: llamaCompletion,
  generateRequest: ({ model, ids, alternatives }, { max_tokens, ...sampling }) => ({
    ...sampling,
    model,
    prompt: ids,
    n_predict: max_tokens,
    n_probs: Math.max(1, alternatives),
    return_tokens: true,
  }),

  fillIn(call, completion) {
    const unscored = [...completion.ids.keys()].filter((offset) =>
      Number.isNaN(completion.logprobs?.[offset] ?? Number.NaN),
    );
    return withScoresAt(call, completion, unscored);
  },

  scoresOneByOne: true,
  async score(call, from) {
    const scores: Score[] = [];
    // In order, so that each request finds the one before it in the server's cache.
    for (let position = from; position < call.ids.length; position++) scores.push(await scoreOne(call, position));
    return scores;
  },
};
