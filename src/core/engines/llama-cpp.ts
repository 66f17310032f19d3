import { llamaCompletion } from '../protocols/llama-completion';
import { FIELDS, MODEL_FILE_FIELDS, NEUTRAL } from '../sampling/fields';
import { ROUTES } from '../sampling/launch';
import { everywhere, valuesIn } from '../sampling/rules';
import { STAGES, type Stage } from '../sampling/sampler';
import { toUtf8 } from '../support/bytes';
import {
  asArray,
  asNumber,
  asObject,
  asString,
  dig,
  isObject,
  type JsonObject,
  withoutUndefined,
} from '../support/json';
import type { CompletionTokens } from '../trace/turn';
import { type Engine, logprobFields } from './engine';
import { llamaRoutes, withScoresAt } from './token-routes/llama-completion';
import type { PostToModel } from './token-routes/routes';

const MOST_TOKENS_SCORED = 256;

const OTHER_SAMPLERS_OFF = {
  mirostat: 0,
  typical_p: 1,
  xtc_probability: 0,
  dry_multiplier: 0,
  dynatemp_range: 0,
  top_n_sigma: -1,
};

const SAMPLER_FIELDS: [sampler: string, fields: (keyof typeof NEUTRAL)[]][] = [
  ...STAGES.map((stage): [string, Stage[]] => [stage, [stage]]),
  ['penalties', ['repetition_penalty', 'presence_penalty', 'frequency_penalty']],
];

/** The server reports a value for every sampler, but runs only those that are listed, or only temperature under Mirostat. */
function samplersRun({ samplers, mirostat }: JsonObject): unknown[] | undefined {
  if (mirostat) return ['temperature'];
  return Array.isArray(samplers) ? samplers : undefined;
}

export const llamaCpp: Engine<'llama.cpp'> = {
  id: 'llama.cpp',
  label: 'llama.cpp',
  recognises: ({ ownedBy }) => ownedBy === 'llamacpp',
  tokenRoutes: llamaRoutes,
  reasoningField: 'reasoning_content',
  spellings: { repetition_penalty: 'repeat_penalty' },
  tokenFields(request, alternatives) {
    // Ids come only on logprob entries. `logprobs` with tools on a stream is a 400, but its native twin is accepted.
    const listed = Math.max(1, alternatives);
    return request.stream && request.tools ? { n_probs: listed } : logprobFields(listed);
  },
  exactMode:
    'Sends one non-streamed call with a fixed seed. If tokens are still missing, as parts of characters are, ' +
    'it is run again on /completion, and those ids are used if they agree.',
  exactFields: (seed) => ({ seed }),

  async renderPrompt(call, request) {
    const content = asString(dig(await call('/apply-template', request), 'prompt'));
    if (content === undefined) return undefined;
    const tokens = asArray(
      dig(await call('/tokenize', { model: request.model, content, add_special: true, with_pieces: true }), 'tokens'),
    );
    const ids = tokens.flatMap((token) => asNumber(dig(token, 'id')) ?? []);
    if (!ids.length || ids.length !== tokens.length) return undefined;
    return { ids: Int32Array.from(ids), pieces: tokens.map((token) => pieceBytes(dig(token, 'piece'))) };
  },

  async recoverTokens(strictPost, request, prompt, partial) {
    // The reply is good without them, so a failure only leaves something unknown.
    const post: PostToModel = (protocol, body) => strictPost(protocol, body).catch(() => undefined);
    const { messages: _messages, tools: _tools, logprobs: _logprobs, top_logprobs: _top, ...sampling } = request;
    const length = partial.ids.length + (partial.missing?.count ?? 0);
    const again = await post(llamaCompletion, {
      ...sampling,
      prompt: [...prompt],
      n_predict: length,
      return_tokens: true,
    });
    const ids = Int32Array.from(asArray(dig(again, 'tokens')), (id) => asNumber(id) ?? -1);
    const offsets = ids.length === length ? offsetsIn(ids, partial) : undefined;
    if (!offsets) return undefined;

    const receivedAt = new Map(offsets.map((offset, received) => [offset, received]));
    const spread = <T>(values: ArrayLike<T> | undefined) =>
      Array.from(ids, (_id, offset) => values?.[receivedAt.get(offset) ?? -1]);
    const known = {
      ids,
      logprobs: Float64Array.from(spread(partial.logprobs), (logprob) => logprob ?? Number.NaN),
      pieces: spread(partial.pieces),
      alternatives: spread(partial.alternatives),
    };
    const recovered = [...ids.keys()].filter((offset) => !receivedAt.has(offset));
    const toScore = request.post_sampling_probs ? [] : recovered.slice(0, MOST_TOKENS_SCORED);
    const call = {
      post,
      model: asString(request.model),
      ids: [...prompt],
      alternatives: asNumber(request.top_logprobs) ?? 1,
    };
    return { ...(await withScoresAt(call, known, toScore)), recovered };
  },

  sampling: {
    routes: ROUTES,
    layers: [
      { source: 'server_flag', from: 'flags', reads: everywhere(FIELDS) },
      { source: 'model_config', from: 'model', reads: everywhere(MODEL_FILE_FIELDS) },
      {
        source: 'builtin',
        from: { ...NEUTRAL, temperature: 0.8, top_k: 40, top_p: 0.95, min_p: 0.05 },
        reads: everywhere(FIELDS),
      },
    ],
    ignoresWrongTypes: true,
    lengthNames: ['n_predict'],
    topKOff: 0,
    order: ['top_k', 'top_p', 'min_p', 'temperature'],
    processedLogprobFields: { post_sampling_probs: true },
  },

  async reportSampling(call, model, protocol, request, post) {
    const settings = dig(
      await call(`/props${model ? `?model=${encodeURIComponent(model)}` : ''}`),
      'default_generation_settings',
    );
    const params = dig(settings, 'params');
    if (!isObject(params)) return undefined;
    // /props hides the length set by -n. A generation shows it, and this grammar ends one at its first token.
    // It also shows how the server reads the request's own choice of samplers, which Messages does not pass on.
    const own =
      protocol === 'messages'
        ? {}
        : withoutUndefined({ samplers: request.samplers ?? undefined, mirostat: request.mirostat ?? undefined });
    const used = await post(llamaCompletion, { model, prompt: '.', grammar: 'root ::= ""', ...own }).catch(
      () => undefined,
    );
    const chain = { ...params, ...(Object.keys(own).length > 0 && asObject(dig(used, 'generation_settings'))) };
    const length = asNumber(dig(used, 'generation_settings', 'n_predict')) ?? -1;
    const samplers = samplersRun(chain);
    const order = samplers?.flatMap((name) => STAGES.find((stage) => stage === name) ?? []);
    const others = Object.entries(OTHER_SAMPLERS_OFF).filter(([name, off]) => (chain[name] ?? off) !== off);
    return {
      route: '/props',
      values: { ...valuesIn(params), max_tokens: length > 0 ? length : undefined },
      launch: { max_model_len: asNumber(dig(settings, 'n_ctx')) },
      order,
      skipped: samplers && {
        fields: SAMPLER_FIELDS.flatMap(([sampler, fields]) => (samplers.includes(sampler) ? [] : fields)),
        by: (chain.mirostat ? 'mirostat' : 'samplers') in own ? 'request' : 'server_flag',
        reason: chain.mirostat
          ? 'Mirostat runs in its place.'
          : `It is left out of the samplers: ${samplers.join(', ') || 'none'}.`,
      },
      note: others.length ? `Other samplers are on too: ${others.map(([name]) => name).join(', ')}.` : undefined,
    };
  },
};

function pieceBytes(piece: unknown): Uint8Array {
  return typeof piece === 'string' ? toUtf8(piece) : Uint8Array.from(asArray(piece), (byte) => asNumber(byte) ?? 0);
}

/** Where each received token lies among `ids`, or undefined if the second run sampled something else. */
function offsetsIn(ids: Int32Array, { ids: received, missing }: CompletionTokens): number[] | undefined {
  const afterGap = new Set(missing?.gaps.map((gap) => gap.offset));
  const offsets: number[] = [];
  for (const [index, id] of received.entries()) {
    // The tokens of one character can repeat an id, and the one that was sent is not the first of them.
    const offset = ids.indexOf(id, (offsets.at(-1) ?? -1) + (afterGap.has(index) ? 2 : 1));
    if (offset < 0) return undefined;
    offsets.push(offset);
  }
  return offsets;
}
