import { asArray, asObject, asString, dig } from '../../support/json';
import { idsIn, readUsage } from '../chat/reducer';
import { readChoice } from '../completions';
import { withoutFields } from '../protocol';
import { type Output, tokenRouteProtocol } from '../token-route';

/** By default this route decodes nothing, so a token without a label has unknown bytes and not empty ones. */
const withoutEmptyBytes = (output: Output): Output => ({
  ...output,
  entries: output.entries.map((entry) => (entry.bytes?.length ? entry : { ...entry, bytes: undefined })),
});

/** vLLM's route for trainers, which verifiers' training client calls. Its choices are Completions', without text. */
export const vllmGenerate = tokenRouteProtocol({
  id: 'vllm-generate',
  label: 'vLLM /inference/v1/generate',
  path: '/inference/v1/generate',
  recognisesRequest: (request) => request.sampling_params !== undefined && request.token_ids !== undefined,
  recognisesResponse: (json) =>
    dig(json, 'request_id') !== undefined &&
    Array.isArray(dig(json, 'choices', 0, 'token_ids')) &&
    !dig(json, 'choices', 0, 'message') &&
    !dig(json, 'choices', 0, 'delta'),
  promptOf: (request) => request.token_ids,
  readSampling: (request) =>
    withoutFields(asObject(request.sampling_params) ?? {}, /^((prompt_)?logprobs|detokenize)$/),
  frameReader() {
    // With images, the server gives the prompt once more, with their placeholders expanded.
    let promptIds: Int32Array | undefined;
    return (json) => {
      promptIds ??= idsIn(dig(json, 'prompt_token_ids'), 'prompt_token_ids');
      return {
        outputs: asArray(dig(json, 'choices'))
          .map(readChoice)
          .map((output) => withoutEmptyBytes({ ...output, promptIds })),
        model: asString(dig(json, 'model')),
        usage: dig(json, 'usage') ? readUsage(dig(json, 'usage')) : undefined,
      };
    };
  },
});
