import * as z from 'zod/mini';
import { toUtf8 } from '../support/bytes';
import { decode, decodeBase64, joinPath, maybe, wholeNumber } from '../support/decode';
import { ShapeError } from '../support/shape-error';
import { checkTokenId } from './tokenizer-json';
import { Vocabulary, type VocabularyEntry } from './vocabulary';

const tekkenSchema = z.object({
  config: z.object({ default_vocab_size: wholeNumber, default_num_special_tokens: wholeNumber, version: z.string() }),
  vocab: z.array(z.object({ rank: wholeNumber, token_bytes: z.string() })),
  special_tokens: maybe(z.array(z.object({ rank: wholeNumber, token_str: z.string() }))),
});

/** Up to version 7 a file may leave its special tokens out, and then has these. */
const LAST_IMPLICIT_VERSION = 7;
const IMPLICIT_SPECIAL_TOKENS = `<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS]
  [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT]
  [/SYSTEM_PROMPT] [TOOL_CONTENT]`.split(/\s+/);

/** Reads Mistral's `tekken.json`. Special tokens take the first ids, and the ranks follow until the model's size is reached. */
export function readTekken(json: unknown): Vocabulary {
  const { config, vocab, special_tokens: listed } = decode(tekkenSchema, json);
  const size = checkTokenId(config.default_vocab_size, 'config.default_vocab_size');
  const reserved = config.default_num_special_tokens;
  if (reserved > size || size > reserved + vocab.length)
    throw ShapeError.expected('config.default_vocab_size', `${reserved} to ${reserved + vocab.length}`, size);
  if (!listed && !(Number(config.version.slice(1)) <= LAST_IMPLICIT_VERSION))
    throw new ShapeError('special_tokens', `a file after version ${LAST_IMPLICIT_VERSION} must list them`);

  const names = new Map(listed?.map(({ rank, token_str }) => [rank, token_str]) ?? IMPLICIT_SPECIAL_TOKENS.entries());
  const entries: VocabularyEntry[] = Array.from({ length: reserved }, (_, id) => ({
    bytes: toUtf8(names.get(id) ?? `<SPECIAL_${id}>`),
    special: true,
  }));
  vocab.slice(0, size - reserved).forEach(({ rank, token_bytes }, position) => {
    const path = joinPath('vocab', position);
    if (rank !== position) throw ShapeError.expected(`${path}.rank`, String(position), rank);
    entries.push({ bytes: decodeBase64(token_bytes, path), special: false });
  });
  return Vocabulary.fromEntries(entries);
}
