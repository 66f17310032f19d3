import { concatBytes, fromByteString, fromUtf8, toByteString, toUtf8 } from '../support/bytes';
import { at, lastAtMost } from '../support/lists';
import { MARKER, type Profile } from '../template/profile';
import { findProfile, splitReasoning } from '../template/recognise';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { type Message, messageText } from './message';
import type { MessageSpan } from './turn';

const WHOLE_MARKER = new RegExp(`^(${MARKER.source})$`);
/** A marker that a role's name follows opens a turn, in whatever family. */
const ROLES = 'system|developer|user|assistant|model|tool|ipython';
const ROLE_WORD = new RegExp(`^\\s*(${ROLES})\\s*$`, 'i');
/** Some vocabularies have no single token for a role's name. */
const SPLIT_ROLE_WORD = new RegExp(`^(${ROLES})[\\n<]`, 'i');
/** So does a marker that is itself a role's name. */
const ROLE_MARKER = /^<[^a-z/]*(system|developer|user|assistant)[^a-z]*>$/i;

/** The bytes at each end of a prompt from which its family is told. */
const SAMPLE = 400;

/** A rendered prompt as searchable bytes, with the places where its template starts a turn. */
class RenderedPrompt {
  readonly text: string;
  readonly starts: number[] = [0];
  private readonly pieces: string[];

  readonly profile?: Profile;
  private readonly headers: string[];

  constructor(bytes: Uint8Array[], vocabulary?: Vocabulary) {
    this.text = toByteString(concatBytes(bytes));
    for (const piece of bytes) this.starts.push(at(this.starts, this.starts.length - 1) + piece.length);
    this.pieces = bytes.map((_, token) => this.text.slice(this.starts[token], this.starts[token + 1]));
    this.profile = findProfile(
      vocabulary,
      fromUtf8(fromByteString(this.text.slice(0, SAMPLE) + this.text.slice(-SAMPLE))),
    );
    this.headers = this.profile?.turns.flatMap(({ open }) => (open ? toByteString(toUtf8(open)) : [])) ?? [];
  }

  get length(): number {
    return this.pieces.length;
  }

  isMarker = (token: number) => WHOLE_MARKER.test(this.pieces[token] ?? '');
  /** The length in bytes of the profile's header that starts at this token, or 0. */
  headerAt = (token: number) =>
    Math.max(0, ...this.headers.map((each) => (this.text.startsWith(each, this.starts[token]) ? each.length : 0)));
  /** Whether the token is the whole of a header, so that no role's name follows it. */
  private isWholeHeader = (token: number) =>
    ROLE_MARKER.test(this.pieces[token] ?? '') || this.headers.some((each) => each.trim() === this.pieces[token]);
  isBlank = (token: number) => /^[ \t\r\n]+$/.test(this.pieces[token] ?? '');
  opensTurn = (token: number) =>
    this.isMarker(token) &&
    (ROLE_WORD.test(this.pieces[token + 1] ?? '') ||
      SPLIT_ROLE_WORD.test(this.pieces.slice(token + 1, token + 5).join('')) ||
      this.isWholeHeader(token) ||
      this.headerAt(token) > 0);

  /** The first token in [from, to) that passes `test`. */
  first(from: number, to: number, test: (token: number) => boolean): number | undefined {
    for (let token = from; token < to; token++) if (test(token)) return token;
    return undefined;
  }

  /** The tokens that spell `needle`. Short text also occurs inside templates, so a match that a marker closes wins. */
  locate(needle: string, fromToken: number, preferClosed: boolean): MessageSpan | undefined {
    const bytes = toByteString(toUtf8(needle.trim()));
    let firstFound: MessageSpan | undefined;
    for (
      let found = this.text.indexOf(bytes, this.starts[fromToken]);
      bytes && found >= 0;
      found = this.text.indexOf(bytes, found + 1)
    ) {
      const start = lastAtMost(this.starts, found);
      const end = lastAtMost(this.starts, found + bytes.length - 1) + 1;
      const cutsWord = /\w/.test(this.text.slice(this.starts[start], found));
      const isRoleTag = this.opensTurn(start - 1) && !this.isWholeHeader(start - 1);
      if (cutsWord || isRoleTag) continue;
      if (!preferClosed || this.isMarker(this.isBlank(end) ? end + 1 : end)) return [start, end];
      firstFound ??= [start, end];
    }
    return firstFound;
  }
}

/** The tokens of one message's body, or undefined if its text is not in the prompt. */
function locateBody(prompt: RenderedPrompt, message: Message, from: number, isPlain: boolean): MessageSpan | undefined {
  const texts =
    typeof message.content === 'string'
      ? [message.content]
      : message.content.map((part) => (part.type === 'text' ? part.text : ''));
  const calls = message.toolCalls ?? [];
  // A template may drop inline reasoning, so look for what follows it.
  const needles =
    message.role === 'assistant'
      ? [splitReasoning(messageText(message), prompt.profile).answer, ...calls.map((call) => call.name)]
      : texts;
  let body: MessageSpan | undefined;
  for (const needle of needles) {
    const found = prompt.locate(needle, body?.[1] ?? from, isPlain && needles.length === 1);
    if (found) body = [body?.[0] ?? found[0], found[1]];
  }
  return body;
}

/**
 * Works out message spans and content flags for a server that sends neither, by finding each message's text in the
 * prompt and cutting where the template opens the next turn. A message that cannot be found gets no span.
 */
export function deriveSpans(
  messages: Message[],
  pieces: Uint8Array[],
  vocabulary?: Vocabulary,
): { spans: (MessageSpan | null)[]; isContent: Uint8Array } {
  const prompt = new RenderedPrompt(pieces, vocabulary);
  let cursor = 0;
  const bodies = messages.map((message, position) => {
    // A new role starts a new turn, so its text cannot lie in what remains of the last one.
    const sharesTurn = position === 0 || message.role === 'tool' || at(messages, position - 1).role === message.role;
    const nextTurn = sharesTurn ? undefined : prompt.first(cursor, prompt.length, prompt.opensTurn);
    const isPlain = message.role !== 'system';
    const body =
      locateBody(prompt, message, nextTurn ?? cursor, isPlain) ?? locateBody(prompt, message, cursor, isPlain);
    cursor = body?.[1] ?? cursor;
    return body;
  });

  const isContent = new Uint8Array(prompt.length);
  let previousEnd = 0;
  const spans = bodies.map((body, position): MessageSpan | null => {
    if (!body) return null;
    const limit = bodies.slice(position + 1).find((later) => later)?.[0] ?? prompt.length;
    const closer = prompt.first(body[1], limit, prompt.isMarker);
    const end = prompt.first(body[1], limit, prompt.opensTurn) ?? (closer === undefined ? body[1] : closer + 1);
    const span = [previousEnd, end] as const;
    const [from, to] = at(messages, position).role === 'assistant' ? wholeReply(prompt, span, body) : body;
    isContent.fill(1, from, to);
    previousEnd = end;
    return span;
  });
  return { spans, isContent };
}

/** All that a model would have sampled counts as content: from after the role tag through the end-of-turn token. */
function wholeReply(prompt: RenderedPrompt, [start, end]: MessageSpan, body: MessageSpan): MessageSpan {
  const opener = prompt.first(start, body[0], prompt.opensTurn);
  const header = opener === undefined ? 0 : prompt.headerAt(opener);
  const endsHeader = (token: number) => at(prompt.starts, token + 1) >= at(prompt.starts, opener ?? 0) + header;
  const tagEnd = opener === undefined ? undefined : prompt.first(opener, body[0], header ? endsHeader : prompt.isBlank);
  return [tagEnd === undefined ? body[0] : tagEnd + 1, prompt.isBlank(end - 1) ? end - 1 : end];
}
