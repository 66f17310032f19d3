import { at, groupBy } from '../../support/lists';

const LONGEST_TESTED = 3;
const LONGEST_SHOWN = 16;
const FEWEST_GROUPS = 3;
export const MOST_PHRASES = 20_000;
/** A phrase grows by a word that stands beside it this often. */
const ALWAYS = 0.95;
const LOOKED_AT = 100;
const SLOTS = 2 ** 22;

/** These scripts put no space between words, so each character counts as one. */
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}`;
const LETTER = String.raw`(?![${UNSPACED}])[\p{L}\p{M}\p{N}_]`;
/** A word, or a run of one sign such as ``` or **. */
const WORD = new RegExp(String.raw`(?:\w|(?=[^\0-\x7f])${LETTER}){1,60}|[${UNSPACED}]|(\S)\1{0,7}`, 'gu');
const IS_LETTERS = new RegExp(`^${LETTER}`, 'u');

const wordsIn = (text: string): string[] => text.match(WORD) ?? [];

export interface Phrase {
  words: string[];
  /** The positions of the rollouts that have it, ascending. */
  holders: Int32Array;
}

/** The texts as one list of word numbers, with -1 after each text. */
function* numberWords(rollouts: { texts: string[] }[]) {
  const numbers = new Map<string, number>();
  const lists: Int32Array[] = [];
  for (const { texts } of rollouts) {
    const own: number[] = [];
    for (const text of texts) {
      for (const word of wordsIn(text)) own.push(numbers.get(word) ?? numbers.set(word, numbers.size).size - 1);
      own.push(-1);
    }
    if (lists.push(Int32Array.from(own)) % 500 === 0) yield;
  }
  return { lists, words: [...numbers.keys()] };
}

/** The commonest phrases of up to three words that three groups have. The rollouts of a group must be adjacent. */
export function* findPhrases(rollouts: { texts: string[]; group: string }[]) {
  const { lists, words } = yield* numberWords(rollouts);
  const found: { words: string[]; holders: number[] }[] = [];
  /** At each word, the phrase of the last length that starts there, or -1 if it is too rare to be part of a longer one. */
  let starts = lists.map((list) => new Int32Array(list.length));
  let shorter: string[][] = [[]];
  const slots = Math.min(SLOTS, 2 ** Math.ceil(Math.log2(4 * lists.reduce((all, { length }) => all + length, 1))));

  for (let length = 1; length <= LONGEST_TESTED; length++) {
    function* visit(see: (rollout: number, start: number, head: number, word: number, slot: number) => void) {
      for (const [rollout, list] of lists.entries()) {
        const heads = at(starts, rollout);
        for (let start = 0; start + length <= list.length; start++) {
          const head = heads[start] ?? -1;
          const word = list[start + length - 1] ?? -1;
          if (head < 0 || word < 0) continue;
          const mixed = Math.imul(Math.imul(head, 0x9e3779b1) ^ word, 0x85ebca6b);
          see(rollout, start, head, word, (mixed ^ (mixed >>> 15)) & (slots - 1));
        }
        if (rollout % 1000 === 999) yield;
      }
    }
    // Most phrases occur once or twice. Counting by hash first keeps them out of the map.
    const counts = new Uint16Array(slots);
    const lastSeen = new Int32Array(slots).fill(-1);
    yield* visit((rollout, _start, _head, _word, slot) => {
      if (lastSeen[slot] !== rollout) counts[slot] = (counts[slot] ?? 0) + 1;
      lastSeen[slot] = rollout;
    });
    const common = counts.filter((count) => count >= FEWEST_GROUPS).sort();
    const fewest = common.at(-2 * MOST_PHRASES) ?? FEWEST_GROUPS;

    const numbers = new Map<number, number>();
    const own: typeof found = [];
    const next = lists.map((list) => new Int32Array(list.length).fill(-1));
    yield* visit((rollout, start, head, word, slot) => {
      if ((counts[slot] ?? 0) < fewest) return;
      const key = head * words.length + word;
      let number = numbers.get(key);
      if (number === undefined) {
        number = own.push({ words: [...at(shorter, head), at(words, word)], holders: [] }) - 1;
        numbers.set(key, number);
      }
      const { holders } = at(own, number);
      if (holders.at(-1) !== rollout) holders.push(rollout);
      at(next, rollout)[start] = number;
    });
    starts = next;
    shorter = own.map((phrase) => phrase.words);
    for (const phrase of own) {
      let groups = 0;
      let last = '';
      for (const holder of phrase.holders) {
        const { group } = at(rollouts, holder);
        if (group !== last && ++groups === FEWEST_GROUPS) break;
        last = group;
      }
      if (groups === FEWEST_GROUPS) found.push(phrase);
    }
  }
  return found
    .sort((a, b) => b.holders.length - a.holders.length)
    .slice(0, MOST_PHRASES)
    .map(({ words, holders }): Phrase => ({ words, holders: Int32Array.from(holders) }));
}

/** In the syntax that JavaScript and RE2 share. Their `\b` knows only ASCII. */
function sourceOf(words: string[]): string {
  const parts = words.map((word, each) => {
    const gap = !each ? '' : IS_LETTERS.test(word) && IS_LETTERS.test(at(words, each - 1)) ? '\\s+' : '\\s*';
    return gap + word.replace(/[.*+?^${}()|[\]\\/]/g, '\\$&');
  });
  const source = parts.join('');
  return `${/^\w/.test(at(words, 0)) ? '\\b' : ''}${source}${/\w$/.test(source) ? '\\b' : ''}`;
}

/** RE2's `\s` is ASCII too. */
const patternOf = (words: string[]) => new RegExp(sourceOf(words).replace(/\\./g, toAsciiSpace), 'i');
const toAsciiSpace = (escaped: string) => (escaped === '\\s' ? '[\\t\\n\\f\\r ]' : escaped);

function firstMatches({ words, holders }: Phrase, rollouts: { texts: string[] }[]): RegExpExecArray[] {
  const pattern = patternOf(words);
  const stride = Math.ceil(holders.length / LOOKED_AT);
  return Array.from(holders.filter((_, each) => each % stride === 0)).flatMap((holder) => {
    const text = at(rollouts, holder).texts.find((each) => pattern.test(each));
    const match = pattern.exec(text ?? '');
    return match ? [match] : [];
  });
}

const commonest = <T>(items: T[]) => [...groupBy(items, (item) => item)].sort(([, a], [, b]) => b.length - a.length)[0];

/** The whole of a longer phrase, of which only pieces were tested. */
export function grow(phrase: Phrase, rollouts: { texts: string[] }[]): string[] {
  const matches = firstMatches(phrase, rollouts);
  const extend = (contexts: string[][], room: number) => {
    const added: string[] = [];
    for (let agreeing = contexts; added.length < room; ) {
      const [word, same = []] = commonest(agreeing.map((context) => context[added.length])) ?? [];
      if (word === undefined || same.length < Math.max(5, ALWAYS * contexts.length)) break;
      agreeing = agreeing.filter((context) => context[added.length] === word);
      added.push(word);
    }
    return added.slice(0, added.findLastIndex((word) => !/^[.,;:]$/.test(word)) + 1);
  };
  const after = matches.map(({ input, index, 0: match }) => wordsIn(input.slice(index + match.length).slice(0, 400)));
  const before = matches.map(({ input, index }) => wordsIn(input.slice(Math.max(0, index - 400), index)).reverse());
  const right = extend(after, LONGEST_SHOWN - phrase.words.length);
  const left = extend(before, LONGEST_SHOWN - phrase.words.length - right.length);
  return [...left.reverse(), ...phrase.words, ...right];
}

/** The phrase as it is usually spaced. */
export function spell(phrase: Phrase, rollouts: { texts: string[] }[]): string {
  const [written = phrase.words.join(' ')] = commonest(firstMatches(phrase, rollouts).map(([match]) => match)) ?? [];
  return written.replace(/\s+/g, ' ');
}

/** A filter term for the phrase, and the rollouts that it selects. Plain text does where no longer word holds it. */
export function termOf(phrase: Phrase, rollouts: { texts: string[] }[]) {
  const pattern = patternOf(phrase.words);
  const text = spell(phrase, rollouts);
  const has = rollouts.map(({ texts }) => texts.some((each) => pattern.test(each)));
  const isPlain = rollouts.every(({ texts }, each) => texts.some((own) => own.includes(text)) === has[each]);
  const term = isPlain ? `text:"${text.replace(/["\\]/g, '\\$&')}"` : `text~/${sourceOf(phrase.words)}/i`;
  return { text, term, pattern, has };
}
