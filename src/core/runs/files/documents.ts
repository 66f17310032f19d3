import type { Importer } from '../../formats/importer';
import { toByteString } from '../../support/bytes';
import { type Chunks, NEWLINE } from './source';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const SPACE = 0x20;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

const FIRST_JSON = /(?<=^|\n)(?:\xef\xbb\xbf)?[ \t]*(\[\s*(?:\[\s*)?\{|\{[ \t]*\r?\n|\{\s*")/;

export interface DocumentLayout {
  /** The bytes before the JSON begins, such as a log line. */
  preamble: number;
  /** Set for one large object, which becomes a header and then a line for each item under this key. */
  recordsKey?: string;
  /** Set where an array is itself a record, as a list of messages is. */
  keepsArrays?: boolean;
}

/** The keys of the first object in the array that `text` opens, and whether the text ends before that object does. */
function firstKeys(text: string): [keys: string[], isCut: boolean] {
  const keys: string[] = [];
  let depth = 0;
  for (const [token, key, colon] of text.matchAll(/"((?:[^"\\]+|\\.?)*)(?:"(\s*:)?|$)|[[\]{}]/g)) {
    if (token === '[' || token === '{') depth++;
    else if ((token === ']' || token === '}') && --depth === 1) return [keys, false];
    else if (colon && depth === 2) keys.push(key ?? '');
  }
  return [keys, true];
}

/** How a file's JSON is laid out, unless it is simply one record a line. */
export function sniffDocuments(head: Uint8Array, importers: Importer[]): DocumentLayout | undefined {
  const text = toByteString(head);
  const found = FIRST_JSON.exec(text);
  const opening = found?.[1] ?? '';
  const index = found?.index ?? 0;
  const recordsKey = importers.find(({ document }) => document?.opening.test(text.slice(index)))?.document?.recordsKey;
  if (!recordsKey && !/^\[|\n$/.test(opening)) return undefined;
  const preamble = text.indexOf(opening, index);
  const keys = opening.startsWith('[') && firstKeys(text.slice(preamble));
  return { preamble, recordsKey, keepsArrays: keys && importers.some(({ opensArray }) => opensArray?.(...keys)) };
}

/** Rewrites indented JSON, and the items of a top-level array, as one value a line. Nothing is parsed or held. */
export async function* toJsonLines(
  chunks: Chunks,
  { preamble, recordsKey, keepsArrays }: DocumentLayout,
): AsyncGenerator<Uint8Array> {
  const key = `"${recordsKey}":`;
  let toCopy = preamble;
  let depth = 0;
  /** The depth at which values are records; their commas and brackets are dropped. */
  let recordDepth = 0;
  let inString = false;
  let escaped = false;
  let inRecord = false;
  let afterRecords = false;
  let recent = '';
  for await (const chunk of chunks) {
    // A record of two bytes gains a newline.
    const out = new Uint8Array(Math.ceil(chunk.length * 1.5) + 8);
    let length = Math.min(toCopy, chunk.length);
    out.set(chunk.subarray(0, length));
    toCopy -= length;
    for (let i = length; i < chunk.length && !afterRecords; i++) {
      const byte = chunk[i] ?? 0;
      if (inString) {
        inString = escaped || byte !== QUOTE;
        escaped = !escaped && byte === BACKSLASH;
      } else if (depth === recordDepth && (byte === NEWLINE || byte === COMMA || byte === CLOSE_ARRAY)) {
        if (inRecord) out[length++] = NEWLINE;
        inRecord = false;
        afterRecords = byte === CLOSE_ARRAY && recordsKey !== undefined && depth === 2;
        if (byte === CLOSE_ARRAY && depth) recordDepth = --depth;
        continue;
      } else if (byte <= SPACE && (depth > recordDepth || !inRecord)) {
        continue;
      } else if (byte === OPEN_ARRAY && depth === 0 && !inRecord && !keepsArrays) {
        recordDepth = ++depth;
        continue;
      } else if (byte === OPEN_ARRAY && recordsKey && depth === 1 && recent === key) {
        out.set([OPEN_ARRAY, CLOSE_ARRAY, CLOSE_OBJECT, NEWLINE], length);
        length = length + 4;
        inRecord = false;
        recordDepth = ++depth;
        continue;
      } else if (depth > recordDepth || !inRecord) {
        // Text between records, such as a log line, passes through without being followed as JSON.
        if (byte === QUOTE) inString = depth > recordDepth;
        else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) depth++;
        else if ((byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) && depth > recordDepth && --depth === recordDepth) {
          out[length++] = byte;
          out[length++] = NEWLINE;
          inRecord = false;
          continue;
        }
      }
      if (recordsKey && depth === 1) recent = (recent + String.fromCharCode(byte)).slice(-key.length);
      out[length++] = byte;
      inRecord = true;
    }
    yield out.subarray(0, length);
    if (afterRecords) return;
  }
}
