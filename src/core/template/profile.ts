/** One kind of turn, as its template writes it. */
export interface Turn {
  role: 'system' | 'user' | 'assistant' | 'tool';
  /** The header. Empty for a reply that follows the turn before it with none. */
  open: string;
  /** The marker that closes it, and the separator after that. Empty where only the next header ends it. */
  close: string;
  /** The reply follows this turn with no header of its own. */
  opensReply?: boolean;
  /** It follows a reply that has not been closed, as Gemma 4's tool results do. */
  inReply?: boolean;
  /** In history, the template writes the reply's header after it all the same. */
  reopensReply?: boolean;
}

export type Markup = [open: string, close: string];

/** How a model family writes a conversation. Plain data: derived from a chat template, or a row of `FAMILIES`. */
export interface Profile {
  /** The family's name, or the file that the template came from. */
  name: string;
  derived?: boolean;
  /** The token that every prompt starts with. */
  bos?: string;
  turns: Turn[];
  /** A header may name a role that `turns` lacks. */
  anyRole?: boolean;
  /** The tokens on which sampling should stop. One that starts a header also opens the next turn. */
  stops: string[];
  /** The stop set that a server loads, where the model's files give one. */
  configured?: { stops: string[]; origin: string };
  /** What the generation prompt adds after the reply's header, by default. */
  prefill?: string;
  reasoning?: Markup;
  /** Round an earlier reply's answer, inside its turn. */
  answer?: Markup;
  /** Round a tool call. Either side may be empty. */
  call?: Markup;
  /** Round a tool's result, inside its turn. */
  result?: Markup;
  /** The prompt holds each call's id, so the model reads it. */
  showsCallIds?: boolean;
  /** Fragments that a prompt has only when it offers tools. */
  toolHints?: string[];
  /** How the system prompt starts that the template adds when it is given none. */
  defaultSystem?: string;
  /** The markers that `open` and `close` are made of, where `MARKER` would not find them. */
  markers?: string[];
}

/** The usual shapes of a control token, for text that comes without its tokenizer. */
export const MARKER = /<[^<>\s]{1,60}>|\[\/?g?[A-Z_]{2,40}\]|\]~!?b[[\]]|\[e~\[/;

export const escapeRegExp = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** Finds the `known` markers, and any of the usual shapes. */
export const markerPattern = (known: string[] = []) =>
  new RegExp([...known.toSorted((a, b) => b.length - a.length).map(escapeRegExp), MARKER.source].join('|'), 'g');

const USUAL = markerPattern();

export const markersIn = (text: string, known?: string[]): string[] =>
  text.match(known?.length ? markerPattern(known) : USUAL) ?? [];

export const turnOf = ({ turns }: Profile, role: Turn['role']) => turns.find((turn) => turn.role === role);

/** The stop tokens that the template calls for, and that a server would not load. */
export const unconfiguredStops = ({ stops, configured }: Profile) =>
  configured ? stops.filter((stop) => !configured.stops.includes(stop)) : [];
