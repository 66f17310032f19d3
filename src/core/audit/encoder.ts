import { Tokenizer } from '@huggingface/tokenizers';
import { commonPrefixLength, fromUtf8, toUtf8 } from '../support/bytes';
import { parseJson } from '../support/json';
import { errorText } from '../support/words';
import { markerPattern } from '../template/profile';
import { readParsedTokenizerJson } from '../tokenizer/tokenizer-json';
import { Vocabulary, type VocabularyEntry } from '../tokenizer/vocabulary';
import type { Difference } from './result';

export interface Encoder {
  /** False where the ids only stand in for a model's. */
  isReal: boolean;
  readonly vocabulary: Vocabulary;
  encode(text: string, addSpecialTokens?: boolean): number[];
}

/** From the text of a `tokenizer.json`. */
export function readEncoder(text: string): Encoder {
  try {
    const json = parseJson(text.replace(/^\ufeff/, ''));
    const vocabulary = readParsedTokenizerJson(json);
    const tokenizer = new Tokenizer(json as object, {});
    return {
      isReal: true,
      vocabulary,
      encode: (each, add_special_tokens = false) => tokenizer.encode(each, { add_special_tokens }).ids,
    };
  } catch (error) {
    throw new Error(`tokenizer.json: ${errorText(error)}`);
  }
}

/** Gives each marker, word and other character an id, so that a template can be audited without its tokenizer. */
export function standInEncoder(markers?: string[]): Encoder {
  const unit = new RegExp(`(${markerPattern(markers).source})| ?\\w+|[\\ud800-\\udbff]?[^]`, 'g');
  const ids = new Map<string, number>();
  const entries: VocabularyEntry[] = [];
  let vocabulary = Vocabulary.fromEntries([]);
  return {
    isReal: false,
    get vocabulary() {
      if (vocabulary.size < entries.length) vocabulary = Vocabulary.fromEntries(entries);
      return vocabulary;
    },
    encode: (text) =>
      Array.from(text.matchAll(unit), ([piece, marker]) => {
        const id = ids.get(piece) ?? entries.push({ bytes: toUtf8(piece), special: Boolean(marker) }) - 1;
        ids.set(piece, id);
        return id;
      }),
  };
}

const SHOWN = { before: 8, after: 14 };

type Labelled = [label: string, ids: number[]];

export function differenceOf({ isReal, vocabulary }: Encoder, left: Labelled, right: Labelled): Difference {
  const position = commonPrefixLength(left[1], right[1]);
  const show = (ids: number[]) =>
    ids.map((id) => ({ id: isReal ? id : undefined, text: fromUtf8(vocabulary.decode([id])) }));
  const side = ([label, ids]: Labelled) => ({ label, tokens: show(ids.slice(position, position + SHOWN.after)) });
  const shared = show(left[1].slice(Math.max(0, position - SHOWN.before), position));
  return { position, shared, sides: [side(left), side(right)] };
}

export const startsWith = (whole: number[], start: number[]) => commonPrefixLength(whole, start) === start.length;
