import * as z from 'zod/mini';
import { toUtf8 } from '../support/bytes';
import { decode, maybe } from '../support/decode';
import { asArray, asString, dig, isObject, type JsonObject, parseJson } from '../support/json';
import { ShapeError } from '../support/shape-error';
import { errorText } from '../support/words';
import { byteLevelBytes, sentencePieceBytes } from './spellings';
import { Vocabulary, type VocabularyEntry } from './vocabulary';

const MAX_TOKEN_ID = 2 ** 24;

export function checkTokenId(id: unknown, path: string): number {
  if (typeof id === 'number' && Number.isInteger(id) && id >= 0 && id < MAX_TOKEN_ID) return id;
  throw ShapeError.expected(path, `a token id below ${MAX_TOKEN_ID}`, id);
}

export const addedTokenSchema = z.object({ content: z.string(), special: maybe(z.boolean()) });

/** Markers such as <think> are added without the special flag; added runs of whitespace are ordinary text. */
export const isMarker = ({ content, special }: z.infer<typeof addedTokenSchema>) =>
  special === true || /^[<[].*[>\]]$/s.test(content);

const tokenizerSchema = z.object({
  model: z.object({ type: maybe(z.string()), vocab: z.unknown(), byte_fallback: maybe(z.boolean()) }),
  added_tokens: maybe(z.array(z.extend(addedTokenSchema, { id: z.int() }))),
  decoder: z.optional(z.unknown()),
  pre_tokenizer: z.optional(z.unknown()),
  normalizer: z.optional(z.unknown()),
});

/** Reads a Hugging Face `tokenizer.json`: byte-level BPE, or SentencePiece-style BPE or Unigram. */
export function readTokenizerJson(text: string): Vocabulary {
  let json: unknown;
  try {
    json = parseJson(text.replace(/^\ufeff/, ''));
  } catch (error) {
    throw new Error(`not valid JSON (${errorText(error)})`);
  }
  return readParsedTokenizerJson(json);
}

export function readParsedTokenizerJson(json: unknown): Vocabulary {
  if (dig(json, 'model', 'vocab') === undefined) throw new Error('not a tokenizer.json: it has no model.vocab');
  const file = decode(tokenizerSchema, json);
  const bytesOf = choosePieceReader(file);
  const entries: (VocabularyEntry | undefined)[] = [];
  for (const [piece, id] of piecesOf(file.model.vocab))
    entries[checkTokenId(id, 'model.vocab')] = { bytes: bytesOf(piece), special: false };
  for (const token of file.added_tokens ?? []) {
    const special = isMarker(token);
    const spell = !special && bytesOf !== byteLevelBytes ? bytesOf : toUtf8;
    entries[checkTokenId(token.id, 'added_tokens')] = { bytes: spell(token.content), special };
  }
  return Vocabulary.fromEntries(entries);
}

function piecesOf(vocab: unknown): [piece: string, id: unknown][] {
  if (isObject(vocab)) return Object.entries(vocab);
  const scored = decode(z.array(z.tuple([z.string(), z.unknown()])), vocab, 'model.vocab');
  return scored.map(([piece], id) => [piece, id]);
}

function stepsOf(stage: unknown): JsonObject[] {
  if (!isObject(stage)) return [];
  return [stage, ...asArray(stage.decoders ?? stage.pretokenizers ?? stage.normalizers).flatMap(stepsOf)];
}

function choosePieceReader(file: z.infer<typeof tokenizerSchema>): (piece: string) => Uint8Array {
  const steps = [file.decoder, file.pre_tokenizer, file.normalizer].flatMap(stepsOf);
  const step = (type: string) => steps.find((candidate) => candidate.type === type);
  if (step('ByteLevel')) return byteLevelBytes;

  const replacesSpaces = steps.some((each) => each.content === '▁' || dig(each, 'pattern', 'String') === '▁');
  const space = asString(step('Metaspace')?.replacement) ?? (replacesSpaces ? '▁' : undefined);
  if (!space) {
    const kind = file.model.type ?? asString(dig(file.decoder, 'type')) ?? 'this kind of';
    throw new Error(`${kind} tokenizers are not supported; byte-level BPE and SentencePiece-style ones are`);
  }
  const hasByteTokens = file.model.byte_fallback === true || step('ByteFallback') !== undefined;
  return (piece) => sentencePieceBytes(piece, space, hasByteTokens);
}
