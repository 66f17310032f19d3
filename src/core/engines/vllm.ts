import { asArray, asNumber, asString, dig } from '../support/json';
import { bytesOfSpellings } from '../tokenizer/spellings';
import { type Engine, logprobFields, pick } from './engine';

export const vllm: Engine = {
  id: 'vllm',
  label: 'vLLM',
  recognises: ({ ownedBy }) => ownedBy === 'vllm',
  reasoningField: 'reasoning',
  tokenFields: (_request, alternatives) => ({ ...logprobFields(alternatives), return_token_ids: true }),
  exactMode:
    'Sends one non-streamed call, which has every id and logprob, including those its parsers swallow in a stream.',
  async renderPrompt(call, request) {
    const template = [
      'model',
      'messages',
      'tools',
      'chat_template_kwargs',
      'add_generation_prompt',
      'continue_final_message',
    ];
    const reply = await call('/tokenize', { ...pick(request, ...template), return_token_strs: true });
    const ids = asArray(dig(reply, 'tokens')).flatMap((id) => asNumber(id) ?? []);
    const spelled = asArray(dig(reply, 'token_strs')).flatMap((piece) => asString(piece) ?? []);
    if (!ids.length) return undefined;
    return { ids: Int32Array.from(ids), pieces: spelled.length === ids.length ? bytesOfSpellings(spelled) : undefined };
  },
};
