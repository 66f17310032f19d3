import { membersOf, valuesIn } from '../support/json-places';
import { joinEchoes, type SplitResponse } from './echoes';
import type { SharedText, Texts } from './line';
import { copiesOf, readText } from './stored-text';

/** The lists that grow with a conversation, and what each has one entry for. An item is a message as its protocol writes it. */
const LISTS = {
  request: { messages: 'items', input: 'items' },
  echo: { prompt_token_ids: 'tokens', input_ids: 'tokens', is_content: 'tokens', message_spans: 'messages' },
  filledIn: { ids: 'tokens', pieces: 'tokens', isContent: 'tokens', spans: 'messages' },
} as const;

type Unit = 'items' | 'messages' | 'tokens';

/** The first entries of a list, as a range of one of a call's texts. */
export interface Cut {
  text: SharedText;
  key: string;
  from: number;
  to: number;
}

/** A list as it is in an abridged text. Its `from` and `to` give what was cut from the whole text, which may be nothing. */
export interface List extends Cut {
  unit: Unit;
  /** Where each remaining entry ends in the whole text. */
  ends: number[];
}

/** A call's texts without the entries that an earlier call has too. */
export interface Abridged {
  request: string;
  wholeRequest: string;
  response: string;
  filledIn: string;
  lists: List[];
}

/** Where `texts` repeats each of an earlier call's cuts, or undefined if one has changed. */
export function repeatedCuts(texts: Texts, earlier: Texts, cuts: Cut[]): Cut[] | undefined {
  const found = new Map<string, Cut>();
  // A call that failed echoes nothing.
  for (const { text, key, from, to } of cuts.filter((cut) => texts[cut.text].length)) {
    const places = copiesOf(texts[text], earlier[text], from, to - from);
    if (!places.length) return undefined;
    for (const place of places) found.set(`${text} ${place}`, { text, key, from: place, to: place + to - from });
  }
  return [...found.values()].sort((a, b) => a.from - b.from);
}

/** By key, where each list opens. */
function listsIn(name: keyof typeof LISTS, text: string): Map<string, number> {
  if (name === 'echo') return new Map([[text.slice(1, text.indexOf('"', 1)), text.indexOf('[')]]);
  const members = membersOf(text, text.indexOf('{'));
  return name === 'request' ? members : membersOf(text, members.get('prompt') ?? -1);
}

const FLAT_LIST = /\[[\w, ]*\]/y;

const isInEntry = (character?: string) => character !== ',' && character !== ' ' && character !== ']';

/** A string is a list of its characters. */
function endsOfEntries(text: string, opening: number): number[] {
  FLAT_LIST.lastIndex = opening;
  // Lists with an entry for each token are most of the work, and need no general search.
  if (FLAT_LIST.test(text)) {
    const ends: number[] = [];
    for (let end = opening + 2; end < FLAT_LIST.lastIndex; end++)
      if (isInEntry(text[end - 1]) && !isInEntry(text[end])) ends.push(end);
    return ends;
  }
  if (text[opening] === '[') return Array.from(valuesIn(text, opening), ({ end }) => end);
  return Array.from({ length: text.indexOf('"', opening + 1) - opening - 1 }, (_, entry) => opening + 2 + entry);
}

class NotRepeated extends Error {}

/**
 * Writes out a call's texts without `cuts`, with spans counted from `tokens`, the first token that is left.
 * Throws unless the cuts are exactly the starts of the call's lists.
 */
export function abridge(texts: Texts, response: SplitResponse, cuts: Cut[], tokens: number): Abridged {
  const lists: List[] = [];

  function read(name: SharedText, kind: keyof typeof LISTS, start = 0, end = texts[name].length): string {
    let text = '';
    let position = start;
    /** By where each was made in `text`, with how far the whole text is ahead from there on. */
    const made = new Map<number, Cut & { shift: number }>();
    for (const cut of cuts.filter(({ text, from }) => text === name && start <= from && from < end)) {
      text += readText(texts[name], position, cut.from);
      const comma = text.endsWith('"') ? '' : /^\s*,/.exec(readText(texts[name], cut.to, cut.to + 64))?.[0];
      if (comma === undefined || cut.from < position) throw new NotRepeated();
      position = cut.to + comma.length;
      made.set(text.length, { ...cut, shift: position - text.length });
    }
    text += readText(texts[name], position, end);

    const units: Record<string, Unit> = LISTS[kind];
    let shift = start;
    let spans: { start: number; end: number } | undefined;
    for (const [key, opening] of [...listsIn(kind, text)].sort((a, b) => a[1] - b[1])) {
      const unit = Object.hasOwn(units, key) ? units[key] : undefined;
      if (!unit || text[opening] !== (key === 'isContent' ? '"' : '[')) continue;
      const cut = made.get(opening + 1);
      const mustBeCut = unit === 'tokens' ? tokens > 0 : cuts.length > 0;
      if (cut ? cut.key !== key : mustBeCut) throw new NotRepeated();
      made.delete(opening + 1);
      const from = opening + 1 + shift;
      shift = cut?.shift ?? shift;
      const ends = endsOfEntries(text, opening);
      if (unit === 'messages') spans = { start: opening, end: ends.at(-1) ?? opening };
      lists.push({ text: name, key, unit, from, to: cut?.to ?? from, ends: ends.map((end) => end + shift) });
    }
    if (made.size) throw new NotRepeated();
    if (!spans || !tokens) return text;
    const shifted = text.slice(spans.start, spans.end).replace(/\d+/g, (digits) => String(Number(digits) - tokens));
    return text.slice(0, spans.start) + shifted + text.slice(spans.end);
  }

  const isResolved = texts.wholeRequest.length > 0;
  return {
    request: isResolved ? readText(texts.request) : read('request', 'request'),
    wholeRequest: read('wholeRequest', 'request'),
    response: joinEchoes(response, (start, end) => read('echo', 'echo', start, end)),
    filledIn: read('filledIn', 'filledIn'),
    lists,
  };
}
