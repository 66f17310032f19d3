import { dig, tryParseJson } from '../support/json';
import { readTekken } from './tekken';
import { isTiktoken, readTiktoken } from './tiktoken';
import { readParsedTokenizerJson } from './tokenizer-json';
import type { Vocabulary } from './vocabulary';

/** Tells the format by the content. `readConfig` gives the `tokenizer_config.json` beside the file, if there is one. */
export async function readTokenizer(text: string, readConfig: () => Promise<string | undefined>): Promise<Vocabulary> {
  const content = text.replace(/^\ufeff/, '');
  if (isTiktoken(content)) return readTiktoken(content, (await readConfig())?.replace(/^\ufeff/, ''));
  // A parser's own message quotes the file, and a trace can name any path.
  const json = tryParseJson(content);
  if (json === undefined)
    throw new Error('not valid JSON, so not a tokenizer.json or tekken.json, and not a tiktoken file');
  return dig(json, 'config', 'default_vocab_size') === undefined ? readParsedTokenizerJson(json) : readTekken(json);
}
