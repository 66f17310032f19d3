import { asArray, asNumber, asString, dig, type JsonObject, pick } from '../support/json';
import { bytesOfSpellings } from '../tokenizer/spellings';
import type { CallRoute } from './engine';

/** Renders a prompt through `/tokenize` with `messages`, which vLLM and recent SGLang share. */
export async function renderWithTokenize(call: CallRoute, request: JsonObject, alsoTaken: string[] = []) {
  const template = [
    'model',
    'messages',
    'tools',
    'chat_template_kwargs',
    'add_generation_prompt',
    'continue_final_message',
  ];
  const reply = await call('/tokenize', { ...pick(request, ...template, ...alsoTaken), return_token_strs: true });
  const ids = asArray(dig(reply, 'tokens')).flatMap((id) => asNumber(id) ?? []);
  const spelled = asArray(dig(reply, 'token_strs')).flatMap((piece) => asString(piece) ?? []);
  if (!ids.length) return undefined;
  return { ids: Int32Array.from(ids), pieces: spelled.length === ids.length ? bytesOfSpellings(spelled) : undefined };
}
