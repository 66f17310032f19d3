import { readFileSync } from 'node:fs';
import { Tokenizer } from '@huggingface/tokenizers';
import { QWEN3_TOKENIZER } from './fixtures';

let tokenizer;
export function encode(text) {
  tokenizer ??= new Tokenizer(JSON.parse(readFileSync(QWEN3_TOKENIZER, 'utf8')), {});
  return tokenizer.encode(text, { add_special_tokens: false }).ids;
}

/** Routes for `fakeUpstream` that answer as vLLM's token-in routes do, with Qwen3's vocabulary. Every logprob is −0.5. */
export const tokenServer = (reply = () => [9707, 151645]) => ({
  '/tokenize': ({ body }, response) =>
    body.prompt ? { tokens: encode(body.prompt) } : void response.writeHead(404).end(),
  '/v1/completions': async ({ body }) => {
    const listed = (id) => ({ [id]: { logprob: -0.5, rank: 1 }, [id === 13 ? 11 : 13]: { logprob: -1.5, rank: 2 } });
    if (body.prompt_logprobs)
      return { choices: [{ prompt_logprobs: body.prompt.map((id, position) => (position ? listed(id) : null)) }] };
    const token_ids = await reply(body);
    return {
      choices: [
        { text: 'Hello', token_ids, finish_reason: 'stop', logprobs: { token_logprobs: token_ids.map(() => -0.5) } },
      ],
    };
  },
});
