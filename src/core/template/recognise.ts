import { memoised } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { FAMILIES, OTHER_MARKERS, REASONING_MARKUP } from './families';
import { type Markup, markersIn, type Profile, turnOf } from './profile';

/**
 * What a control token is for. `stop` ends the model's turn, and `handover` also opens the next one. `close` ends a
 * turn, or one message of a reply, without stopping the sampler. `turn` opens a header.
 */
export type Marker =
  | 'stop'
  | 'handover'
  | 'close'
  | 'turn'
  | 'bos'
  | 'think'
  | 'thinkEnd'
  | 'toolCall'
  | 'toolCallEnd'
  | keyof typeof OTHER_MARKERS;

export const isStop = (marker: Marker | undefined) => marker === 'stop' || marker === 'handover' || marker === 'end';

/** Later entries win. */
function ownMarkers({ turns, stops, bos, reasoning, call, markers }: Profile): [string, Marker][] {
  const leading = (text: string) => markersIn(text, markers).filter((each, at) => !at && text.startsWith(each));
  const as = (marker: Marker, texts: string[]) => texts.map((text): [string, Marker] => [text, marker]);
  // Harmony's reasoning is a message of its own, so its markers are those of any message.
  const pair = ([open, close]: Markup = ['', ''], first: Marker, second: Marker) =>
    markersIn(close, markers).length > 1 ? [] : [...as(first, leading(open)), ...as(second, leading(close))];
  const openers = turns.flatMap(({ open }) => leading(open));
  const closers = turns.flatMap(({ close }) => markersIn(close, markers));
  return [
    ...pair(call, 'toolCall', 'toolCallEnd'),
    ...pair(reasoning, 'think', 'thinkEnd'),
    ...as('bos', bos ? [bos] : []),
    ...as('close', [
      ...closers,
      ...(openers.some((each) => reasoning?.[1].includes(each)) ? leading(reasoning?.[1] ?? '') : []),
    ]),
    ...as('turn', openers),
    ...stops.map((stop): [string, Marker] => [stop, openers.includes(stop) ? 'handover' : 'stop']),
  ];
}

/** For a model whose family is not known. Where two families disagree, the earlier in the table decides. */
const ANY_FAMILY = new Map([
  ...FAMILIES.toReversed().flatMap(ownMarkers),
  ...Object.entries(OTHER_MARKERS).flatMap(([marker, all]) => all.map((text) => [text, marker as Marker] as const)),
]);

const lexicon = memoised((profile: Profile) => {
  const configured = profile.configured?.stops.filter((stop) => !isStop(ANY_FAMILY.get(stop))) ?? [];
  // Another family's header is no header here, but its stop and start tokens keep their sense.
  const shared = [...ANY_FAMILY].filter(([, marker]) => !/^(turn|handover|close)$/.test(marker));
  return new Map([...shared, ...configured.map((stop) => [stop, 'end'] as const), ...ownMarkers(profile)]);
});

/** The use of each control token, by its spelling. */
export const markersOf = (profile: Profile | undefined): ReadonlyMap<string, Marker> =>
  profile ? lexicon(profile) : ANY_FAMILY;

/** Those that no reply should end with, in any family. */
export const END_OF_TURN_MARKERS = [...ANY_FAMILY].flatMap(([text, marker]) =>
  // An answer in HTML may well end with `</s>`.
  (isStop(marker) && text !== '</s>') || FAMILIES.some(({ stops }) => stops.includes(text) && marker === 'close')
    ? text
    : [],
);

/** The profile of the template beside a tokenizer, or why none could be derived. It has neither where there was no template. */
export interface TemplateNote {
  profile?: Profile;
  problem?: string;
}

export const templateNoteOf = memoised((vocabulary: Vocabulary): TemplateNote => JSON.parse(vocabulary.note || '{}'));

export const spellingsOf = memoised((vocabulary: Vocabulary) => new Set(vocabulary.specials.values()));

/**
 * The tokenizer's own template if it came with one, and else the family in the table that the tokenizer, or `sample`,
 * has the markers of. `sample` is some of a rollout's text round its control tokens. It chooses between families that
 * share a tokenizer.
 */
export function findProfile(vocabulary: Vocabulary | undefined, sample = ''): Profile | undefined {
  const derived = vocabulary && templateNoteOf(vocabulary).profile;
  if (derived) return derived;
  const has = (marker: string) => (vocabulary ? spellingsOf(vocabulary).has(marker) : sample.includes(marker));
  const score = (family: Profile) => {
    const seen = [turnOf(family, 'user')?.open, turnOf(family, 'assistant')?.open, ...family.stops, family.bos];
    const lengths = seen.map((text) => (text && sample.includes(text) ? 1 + text.length / 1000 : 0));
    return lengths.reduce((total, each) => total + each, family.call && has(family.call[0]) ? 0.5 : 0);
  };
  return FAMILIES.filter(({ knownBy }) => knownBy.some(has)).sort((a, b) => score(b) - score(a))[0];
}

/** Reasoning that a reply's text holds between any family's markers, and the text after it. The prompt may have opened it. */
export function splitReasoning(text: string, profile?: Profile): { reasoning?: string; answer: string } {
  const known = profile?.reasoning ? [profile.reasoning, ...REASONING_MARKUP] : REASONING_MARKUP;
  const markup = known.find(([open, close]) => text.includes(close) || text.trimStart().startsWith(open));
  if (!markup) return { answer: text };
  const [open, close] = markup;
  const [thought = '', ...rest] = text.split(close);
  return { reasoning: thought.replace(open, '').trim(), answer: rest.join(close) };
}
