import { generate, readGenerateEntries } from '../../protocols/generate';
import { type JsonObject, withoutUndefined } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import type { TokenCall, TokenRoutes } from './routes';

const requestFor = ({ model, ids, alternatives }: Omit<TokenCall, 'post'>, fields: JsonObject) => ({
  model,
  input_ids: ids,
  return_logprob: true,
  top_logprobs_num: alternatives,
  ...fields,
});

const SAMPLING_FIELDS = [
  'seed',
  'stop',
  'stop_token_ids',
  'stop_regex',
  'logit_bias',
  'ignore_eos',
  'min_tokens',
  'no_stop_trim',
  'skip_special_tokens',
  'regex',
  'ebnf',
  'custom_params',
];

/** SGLang's `/generate`, which SMG mirrors. */
export const generateRoutes = (tokenizePath: string): TokenRoutes => ({
  tokenize: (call, model, prompt) => call(tokenizePath, { model, prompt, add_special_tokens: false }),
  protocol: generate,
  samplingFields: SAMPLING_FIELDS,
  generateRequest: (call, { max_tokens, min_tokens, seed, ...sampling }) =>
    requestFor(call, {
      sampling_params: withoutUndefined({
        ...sampling,
        max_new_tokens: max_tokens,
        min_new_tokens: min_tokens,
        sampling_seed: seed,
      }),
    }),

  async score(call, from) {
    // The first position asked for comes back without a value, so it starts one early.
    const start = Math.max(0, from - 1);
    const fields = { logprob_start_len: start, sampling_params: { max_new_tokens: 1, temperature: 1 } };
    const [result] = [await call.post(generate, requestFor(call, fields))].flat();
    const scores = readGenerateEntries(result, 'input');
    if (String(scores.map(({ tokenId }) => tokenId)) !== String(call.ids.slice(start))) {
      throw new ShapeError('meta_info.input_token_logprobs', 'does not list the ids that were sent');
    }
    return scores.slice(from - start);
  },
});
