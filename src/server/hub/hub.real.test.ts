import { Tokenizer } from '@huggingface/tokenizers';
import { expect, test } from 'vitest';
import { fromUtf8 } from '../../core/support/bytes';
import { readTokenizerJson } from '../../core/tokenizer/tokenizer-json';
import { Hub } from './hub';

test.each([
  ['HuggingFaceTB/SmolLM2-135M-Instruct', 'def f():\n\treturn "café 🦩"  # done', ''],
  ['google-t5/t5-small', 'Translate this short sentence, please.', ' '],
])("decodes what the hub's %s encodes", async (model, text, prefix) => {
  const json = (await new Hub(process.env).download(model, 'tokenizer.json', () => {})).toString();
  const { ids } = new Tokenizer(JSON.parse(json), {}).encode(text, { add_special_tokens: false });
  expect(fromUtf8(readTokenizerJson(json).decode(ids))).toBe(prefix + text);
});
