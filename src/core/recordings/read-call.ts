import { completePrompt } from '../engines/capture';
import { protocolOf } from '../protocols';
import { ExchangeReader } from '../protocols/exchange';
import { readConversation, readConversationOrNothing, turnsOf } from '../protocols/turns';
import { toUtf8 } from '../support/bytes';
import { decode } from '../support/decode';
import { asObject, tryParseJson } from '../support/json';
import { at } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { isLatestPath } from '../trace/commit';
import { type Exchange, promptRequest } from '../trace/exchange';
import type { Trace } from '../trace/trace';
import type { Turn } from '../trace/turn';
import { type Abridged, abridge, type Cut, repeatedCuts } from './abridge';
import { joinEchoes } from './echoes';
import { withFilledIn } from './filled-in';
import { type ExchangeLine, sideCallsSchema, type Texts } from './line';
import { readText } from './stored-text';

/** A call's messages, once committed. A later call that repeats them is read from their end on. */
export interface Prefix {
  /** The node of the last message. */
  node: number;
  /** How many tokens the path to it holds, that node included. */
  tokens: number;
  /** The protocol, and all that the request gives the conversation besides its list: tools and a system prompt. */
  head: string;
  /** Its tokens were split by message, so those of later messages start where it ends. */
  hasSpans: boolean;
  texts: Texts;
  cuts: Cut[];
}

export interface ReadCall {
  exchange: Exchange;
  turns: Turn[];
  /** Given the trace with the turns, and the first one's reply. */
  prefixIn?(trace: Trace, reply: number): Prefix | undefined;
}

const parseObject = (text: string) => asObject(tryParseJson(text));

function readExchange(line: ExchangeLine, given: Omit<Abridged, 'lists'>, more?: object) {
  const { dialect: protocol, url, startedAt, status, requestHeaders, responseHeaders, end } = line;
  const reader = new ExchangeReader({
    protocol,
    url,
    startedAt,
    requestHeaders,
    proxy: { ...line.proxy, ...more },
    request: parseObject(given.request),
    wholeRequest: parseObject(given.wholeRequest),
  });
  if (status) reader.head(status, responseHeaders);
  reader.push(toUtf8(given.response));
  if (end) reader.end(end.how, end.at, end.cause);
  const { exchange } = reader;
  for (const [position, frame] of exchange.frames.entries()) frame.at = line.times[position];

  const turns = withFilledIn(turnsOf(reader), given.filledIn);
  if (end || turns.length) return { exchange, turns };
  const awaited: Turn = {
    ...readConversationOrNothing(protocol, promptRequest(exchange)),
    reply: { role: 'assistant', content: '' },
    call: { exchange },
  };
  return { exchange, turns: [awaited] };
}

export const readSideCalls = ({ sideCalls }: Texts) =>
  sideCalls.length ? decode(sideCallsSchema, tryParseJson(readText(sideCalls)), 'sideCalls') : undefined;

const withSpans = (turn: Turn, vocabulary: Vocabulary | undefined): Turn => ({
  ...turn,
  prompt: completePrompt(turn.messages, turn.prompt, undefined, vocabulary),
});

/** Reads every character of a call. `readAbridged` must give the same trace. */
export function readWhole(line: ExchangeLine, texts: Texts, vocabulary?: Vocabulary): ReadCall {
  const given = {
    request: readText(texts.request),
    wholeRequest: readText(texts.wholeRequest),
    response: joinEchoes(line.response, (start, end) => readText(texts.echo, start, end)),
    filledIn: readText(texts.filledIn),
  };
  const more = { clientRequest: parseObject(readText(texts.clientRequest)), sideCalls: readSideCalls(texts) };
  const { exchange, turns } = readExchange(line, given, more);
  return { exchange, turns: turns.map((turn) => withSpans(turn, vocabulary)) };
}

/** What is said of a response that cannot be read quotes it, or counts along its lists. */
const isUnreadable = ({ refusal, error, faults }: Exchange) =>
  refusal !== undefined ||
  error?.type === 'MalformedResponse' ||
  faults.some(({ rule }) => rule === 'frame-malformed' || rule === 'error-frame-not-json');

function countedFrom(turn: Turn, { node, tokens }: Prefix, headMessages: number): Turn {
  const { usage } = turn.call;
  const counted = usage?.countedFromIds ? usage.promptTokens : undefined;
  return {
    ...turn,
    continues: node,
    messages: turn.messages.slice(headMessages),
    call: counted === undefined ? turn.call : { ...turn.call, usage: { ...usage, promptTokens: counted + tokens } },
  };
}

function readAfter(
  line: ExchangeLine,
  texts: Texts,
  vocabulary: Vocabulary | undefined,
  prefix?: Prefix,
  cuts: Cut[] = [],
): ReadCall {
  const { lists, ...given } = abridge(texts, line.response, cuts, prefix?.tokens ?? 0);
  const { exchange, turns: read } = readExchange(line, given);
  const request = promptRequest(exchange) ?? {};
  const [history, another] = lists.filter(({ unit }) => unit === 'items');
  const opening = history && readConversation(line.dialect, { ...request, [history.key]: [] });
  const head = JSON.stringify([line.dialect, opening]);
  const headMessages = opening?.messages.length ?? 0;
  const isPlain =
    history !== undefined &&
    !another &&
    !isUnreadable(exchange) &&
    !protocolOf(line.dialect).references?.idsIn(request).length &&
    read.every(({ routing, messages }) => !routing && messages.length > headMessages);
  if (prefix && (!isPlain || head !== prefix.head)) throw new Error('The call must be read whole.');
  const turns = read.map((turn) => withSpans(prefix ? countedFrom(turn, prefix, headMessages) : turn, vocabulary));
  if (prefix && !prefix.hasSpans && turns[0]?.prompt?.spans) throw new Error('The call must be read whole.');

  function prefixIn({ nodes }: Trace, reply: number): Prefix | undefined {
    const { messages, prompt } = at(turns, 0);
    const node = at(nodes, reply).parent;
    // Some protocols join a reply's items into one message, so one at the end may yet grow.
    if (!isPlain || node === null || messages.at(-1)?.role === 'assistant') return undefined;
    let tokens = 0;
    for (let each: number | null = node; each !== null && each !== prefix?.node; each = at(nodes, each).parent)
      tokens += at(nodes, each).tokenIds.length;
    if (prompt?.spans?.some((span) => span && span[1] > tokens)) return undefined;
    if (lists.some(({ unit, ends }) => unit === 'tokens' && ends.length !== prompt?.ids.length)) return undefined;
    const cuts = lists.map(({ text, key, unit, from, to, ends }) => ({
      text,
      key,
      from,
      to: (unit === 'tokens' ? ends[tokens - 1] : ends.at(-1)) ?? to,
    }));
    return {
      node,
      tokens: tokens + (prefix?.tokens ?? 0),
      head: prefix?.head ?? head,
      hasSpans: prompt?.spans !== undefined,
      texts,
      cuts: cuts.filter(({ from, to }) => to > from),
    };
  }
  return { exchange, turns, prefixIn };
}

/**
 * Reads only what a call adds to the first of `prefixes` that it repeats, or all of it if there is none.
 * The exchange then lacks what was left out. Throws if the call has to be read whole.
 */
export function readAbridged(
  line: ExchangeLine,
  texts: Texts,
  vocabulary: Vocabulary | undefined,
  trace: Trace,
  prefixes: Iterable<Prefix>,
): ReadCall {
  readSideCalls(texts);
  for (const prefix of prefixes) {
    const cuts = repeatedCuts(texts, prefix.texts, prefix.cuts);
    if (!cuts?.length || !isLatestPath(trace, prefix.node)) continue;
    try {
      return readAfter(line, texts, vocabulary, prefix, cuts);
    } catch {
      break;
    }
  }
  return readAfter(line, texts, vocabulary);
}
