import { decodeTokenIds, ShapeError } from '../../support/decode';
import { asArray, asNumber, asString, dig, type JsonObject, withoutUndefined } from '../../support/json';
import type { Score, TokenCall, TokenRoutes } from './routes';

async function generate({ post, model, ids, alternatives }: TokenCall, fields: JsonObject): Promise<unknown> {
  const reply = await post('/generate', {
    model,
    input_ids: ids,
    return_logprob: true,
    top_logprobs_num: alternatives,
    ...fields,
  });
  // SMG answers with an array of one.
  return Array.isArray(reply) ? reply[0] : reply;
}

/** Entries are `[logprob, id, text]`. */
function scoresIn(reply: unknown, side: 'input' | 'output'): (Score & { id?: number })[] {
  const tops = asArray(dig(reply, 'meta_info', `${side}_top_logprobs`));
  const logprobOf = (entry: unknown) => asNumber(dig(entry, 0)) ?? Number.NaN;
  return asArray(dig(reply, 'meta_info', `${side}_token_logprobs`)).map((entry, step) => ({
    id: asNumber(dig(entry, 1)),
    logprob: logprobOf(entry),
    alternatives: Array.isArray(tops[step])
      ? tops[step].map((other: unknown) => ({
          tokenId: asNumber(dig(other, 1)),
          text: asString(dig(other, 2)) ?? '',
          logprob: logprobOf(other),
        }))
      : undefined,
  }));
}

/** SGLang's `/generate`, which SMG mirrors. */
export const generateRoutes = (tokenizePath: string): TokenRoutes => ({
  tokenize: (call, model, prompt) => call(tokenizePath, { model, prompt, add_special_tokens: false }),

  async generate(call, { max_tokens, seed, ...sampling }) {
    const reply = await generate(call, {
      sampling_params: withoutUndefined({ ...sampling, max_new_tokens: max_tokens, sampling_seed: seed }),
    });
    const scores = scoresIn(reply, 'output');
    const ids = decodeTokenIds(scores.length ? scores.map(({ id }) => id) : dig(reply, 'output_ids'), 'output_ids');
    const finish = dig(reply, 'meta_info', 'finish_reason');
    return {
      text: asString(dig(reply, 'text')) ?? '',
      finishReason: asString(dig(finish, 'type') ?? finish),
      tokens: scores.length
        ? {
            ids,
            logprobs: Float64Array.from(scores, ({ logprob }) => logprob),
            alternatives: scores.map((score) => score.alternatives),
          }
        : { ids },
    };
  },

  async score(call, from) {
    // The first position asked for comes back without a value, so it starts one early.
    const start = Math.max(0, from - 1);
    const scores = scoresIn(
      await generate(call, { logprob_start_len: start, sampling_params: { max_new_tokens: 1, temperature: 1 } }),
      'input',
    );
    if (String(scores.map(({ id }) => id)) !== String(call.ids.slice(start))) {
      throw new ShapeError('meta_info.input_token_logprobs', 'does not list the ids that were sent');
    }
    return scores.slice(from - start);
  },
});
