import { type LogprobEntry, readLogprobEntries } from '../../protocols/chat/logprob-entries';
import { decodeTokenIds } from '../../support/decode';
import { asArray, asString, dig, type JsonObject } from '../../support/json';
import { at } from '../../support/lists';
import type { Score, TokenCall, TokenRoutes } from './routes';

/** How far down the ranking a token is looked for, in turn. The last is the whole vocabulary, and is slow. */
const SEARCH_DEPTHS = [50, 2000, 1_000_000];

/** The raw logprob of the id at `position`, from the candidates that follow the ids before it. */
export async function scoreOne({ post, model, ids, alternatives }: TokenCall, position: number): Promise<Score> {
  // No entry is sent for a token that is part of a character, so force a whole one. Logprobs are taken before the bias.
  const forced = { model, prompt: ids.slice(0, position), n_predict: 1, logit_bias: [['a', 1000]], temperature: 0 };
  for (const depth of position ? SEARCH_DEPTHS : []) {
    const listed = asArray(
      dig(await post('/completion', { ...forced, n_probs: depth }), 'completion_probabilities', 0, 'top_logprobs'),
    );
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

/** Each id's entry. Tokens that end inside a character have none, and lend their bytes to the next entry. */
function alignEntries(ids: Int32Array, entries: LogprobEntry[]): (Score | undefined)[] {
  const aligned = new Array<Score | undefined>(ids.length).fill(undefined);
  let next = 0;
  for (const entry of entries) {
    const borrows = entry.ownBytes !== undefined && (entry.bytes?.length ?? 0) > entry.ownBytes.length;
    const place = ids.indexOf(entry.tokenId ?? -1, next + Number(borrows));
    if (place < 0) break;
    aligned[place] = place > next && !entry.ownBytes ? undefined : { ...entry, bytes: entry.ownBytes ?? entry.bytes };
    next = place + 1;
  }
  return aligned;
}

export const llamaRoutes: TokenRoutes = {
  tokenize: (call, model, content) => call('/tokenize', { model, content }),

  async generate(call, { max_tokens, ...sampling }) {
    const { post, model, ids: prompt, alternatives } = call;
    const reply = await post('/completion', {
      ...sampling,
      model,
      prompt,
      n_predict: max_tokens,
      n_probs: Math.max(1, alternatives),
      return_tokens: true,
    });
    const ids = decodeTokenIds(dig(reply, 'tokens'), 'tokens');
    const scores: Score[] = [];
    for (const score of alignEntries(
      ids,
      readLogprobEntries(dig(reply, 'completion_probabilities'), 'completion_probabilities'),
    )) {
      scores.push(score ?? (await scoreOne({ ...call, ids: [...prompt, ...ids] }, prompt.length + scores.length)));
    }
    return {
      text: asString(dig(reply, 'content')) ?? '',
      finishReason: dig(reply, 'stop_type') === 'limit' ? 'length' : 'stop',
      tokens: {
        ids,
        logprobs: Float64Array.from(scores, ({ logprob }) => logprob),
        pieces: scores.map(({ bytes }) => bytes),
        alternatives: scores.map((score) => score.alternatives),
      },
    };
  },

  scoresOneByOne: true,
  async score(call, from) {
    const scores: Score[] = [];
    // In order, so that each request finds the one before it in the server's cache.
    for (let position = from; position < call.ids.length; position++) scores.push(await scoreOne(call, position));
    return scores;
  },
};
