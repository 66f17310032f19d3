import { joinPath } from '../../support/decode';
import { asArray, asNumber, asString, dig, type JsonObject } from '../../support/json';
import { type LogprobEntry, readLogprobEntries } from '../chat/logprob-entries';
import { idsIn, readUsage } from '../chat/reducer';
import { llamaCompletion, readLlamaFrame } from '../llama-completion';
import { withoutFields } from '../protocol';
import { type Output, readPrompts, tokenRouteProtocol } from '../token-route';

/** The same entries as Chat's, stored column by column. llama.cpp answers in Chat's own shape. */
function readEntries(logprobs: unknown, path: string): LogprobEntry[] {
  if (dig(logprobs, 'content')) return readLogprobEntries(dig(logprobs, 'content'), `${path}.content`);
  const rows = asArray(dig(logprobs, 'token_logprobs')).map((logprob, row) => ({
    token: dig(logprobs, 'tokens', row),
    logprob,
    top_logprobs: Object.entries(dig(logprobs, 'top_logprobs', row) ?? {}).map(([token, logprob]) => ({
      token,
      logprob,
    })),
  }));
  return readLogprobEntries(rows, path).map((entry) => (entry.label ? entry : { ...entry, bytes: undefined }));
}

export function readChoice(choice: unknown, position: number): Output {
  const path = joinPath('choices', position);
  const stop = dig(choice, 'stop_reason') ?? dig(choice, 'matched_stop');
  return {
    index: asNumber(dig(choice, 'index')) ?? position,
    text: asString(dig(choice, 'text')) ?? '',
    ids: idsIn(dig(choice, 'token_ids'), `${path}.token_ids`),
    entries: readEntries(dig(choice, 'logprobs'), `${path}.logprobs`),
    finishReason: asString(dig(choice, 'finish_reason')) || undefined,
    matchedStop: asString(stop) ?? asNumber(stop),
    promptIds: idsIn(dig(choice, 'prompt_token_ids'), `${path}.prompt_token_ids`),
    arrays: { sampling_mask: dig(choice, 'sampling_mask'), routed_experts: dig(choice, 'routed_experts') },
    versionsIn: choice,
  };
}

/** `echo` puts the prompt first, where it would pass for sampled tokens. Its first token has no logprob. */
function withoutEcho(output: Output, request: JsonObject, promptTokens: number | undefined): Output {
  const mayEcho = request.echo || request.prompt === undefined;
  if (!mayEcho || !Number.isNaN(output.entries[0]?.logprob)) return output;
  const prompts = readPrompts(request.prompt);
  const length =
    output.promptIds?.length ?? (prompts.length > 1 ? undefined : (prompts[0]?.ids?.length ?? promptTokens));
  const echoed = output.entries.slice(0, length);
  const text = echoed.map(({ label }) => label).join('');
  return {
    ...output,
    text: output.text.startsWith(text) ? output.text.slice(text.length) : output.text,
    entries: output.entries.slice(echoed.length),
  };
}

export const completions = tokenRouteProtocol({
  id: 'completions',
  label: 'Completions',
  path: '/v1/completions',
  lengthFields: ['max_completion_tokens'],
  idsAdvice:
    'Send "return_token_ids": true to vLLM or SGLang. ' +
    'To llama.cpp, send the prompt as ids, on /completion, with "return_tokens": true and no stream.',
  recognisesRequest: (request) => request.prompt !== undefined && !request.messages,
  recognisesResponse: (json) =>
    typeof dig(json, 'choices', 0, 'text') === 'string' &&
    !dig(json, 'choices', 0, 'message') &&
    !dig(json, 'choices', 0, 'delta'),
  promptOf: (request) => request.prompt,
  readSampling: (request) => withoutFields(request, /^(prompt|echo|(prompt_)?logprobs|detokenize)$/),
  frameReader: (request) => (json) => {
    const usage = dig(json, 'usage') ? readUsage(dig(json, 'usage')) : undefined;
    // Without `/v1`, llama.cpp answers this route in the shape of its own.
    if (llamaCompletion.recognisesResponse(json)) return readLlamaFrame(json);
    const outputs = asArray(dig(json, 'choices')).map(readChoice);
    // SGLang gives the first choice's versions only.
    if (outputs[0] && dig(json, 'metadata', 'weight_version')) outputs[0].versionsIn = dig(json, 'metadata');
    return {
      outputs: outputs.map((output) => withoutEcho(output, request, usage?.promptTokens)),
      model: asString(dig(json, 'model')),
      usage,
    };
  },
});
