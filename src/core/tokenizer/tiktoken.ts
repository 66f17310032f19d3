import * as z from 'zod/mini';
import { toUtf8 } from '../support/bytes';
import { decode, decodeBase64, maybe } from '../support/decode';
import { tryParseJson } from '../support/json';
import { ShapeError } from '../support/shape-error';
import { TOKENIZER_CONFIG } from './status';
import { addedTokenSchema, checkTokenId, isMarker } from './tokenizer-json';
import { Vocabulary, type VocabularyEntry } from './vocabulary';

/** An empty token is written as "=". */
const LINE = /^\s*([A-Za-z\d+/]+={0,2}|=)[ \t]+(\d+)\s*$/;

const configSchema = z.object({ added_tokens_decoder: maybe(z.record(z.string(), addedTokenSchema)) });

export const isTiktoken = (text: string) => LINE.test(text.trimStart().split('\n', 1)[0] ?? '');

/** Reads tiktoken's list of ranks. Special tokens are defined in the model's code, so only `config` can name them. */
export function readTiktoken(text: string, config: string | undefined): Vocabulary {
  const entries: (VocabularyEntry | undefined)[] = [];
  text.split('\n').forEach((line, index) => {
    if (!line.trim()) return;
    const path = `line ${index + 1}`;
    const [, token, rank] = LINE.exec(line) ?? [];
    if (!token) throw new ShapeError(path, 'expected a token in base64 and its rank');
    const id = checkTokenId(Number(rank), path);
    if (entries[id]) throw new ShapeError(path, `rank ${id} is given twice`);
    entries[id] = { bytes: decodeBase64(token === '=' ? '' : token, path), special: false };
  });
  if (config !== undefined) {
    const json = tryParseJson(config);
    if (json === undefined) throw new ShapeError(TOKENIZER_CONFIG, 'not valid JSON');
    for (const [key, token] of Object.entries(
      decode(configSchema, json, TOKENIZER_CONFIG).added_tokens_decoder ?? {},
    )) {
      const id = checkTokenId(/^\d+$/.test(key) ? Number(key) : key, `${TOKENIZER_CONFIG}.added_tokens_decoder`);
      const earlier = entries[id];
      entries[id] = { bytes: earlier?.bytes ?? toUtf8(token.content), special: isMarker(token) };
    }
  }
  return Vocabulary.fromEntries(entries, { isPartial: true });
}
