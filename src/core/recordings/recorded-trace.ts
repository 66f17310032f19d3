import { commitExchange, readConversationOrNothing } from '../protocols/turns';
import { toUtf8 } from '../support/bytes';
import { sum } from '../support/lists';
import { ellipsis } from '../support/words';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Ending, Exchange } from '../trace/exchange';
import { pathTo } from '../trace/graph';
import { messageText } from '../trace/message';
import { emptyTrace, type Trace } from '../trace/trace';
import type { PromptTokens, Turn } from '../trace/turn';
import { deltaOf } from './delta';
import { jsonOfPart, type SplitResponse, splitEchoes } from './echoes';
import { writeFilledIn } from './filled-in';
import { appendChunk, makeWireLazy } from './lazy-wire';
import {
  type ExchangeLine,
  LONGEST_LINE,
  type PlaygroundNote,
  RECORDING_VERSION,
  type RecordingLine,
  SHARED_TEXTS,
  type Texts,
} from './line';
import { responseWithin } from './long-reply';
import { type Prefix, type ReadCall, readAbridged, readWhole } from './read-call';
import { readText, storeText } from './stored-text';
import type { WrittenAhead } from './written-ahead';

/** A call as the proxy saw it. */
export interface ProxiedCall {
  exchange: Exchange & Required<Pick<Exchange, 'proxy'>>;
  /** The bodies exactly as sent: to the upstream, and by the client where the bridge rewrote it. */
  request: string;
  clientRequest?: string;
  turns: Turn[];
  /** The prompt as the server rendered it, shown until there are turns. */
  prompt?: PromptTokens;
  end?: Ending;
  ahead?: WrittenAhead;
  playground?: PlaygroundNote;
  /** Removes keys that an upstream may quote back. */
  redact(text: string): string;
}

/** A line's texts, given those of the trace's earlier calls. Throws if it is damaged or builds on a call that is. */
export function textsOf(line: LineHead, earlier: Map<number, Texts>): Texts {
  const base = line.base === undefined ? undefined : earlier.get(line.base);
  if (line.base !== undefined && !base)
    throw new RangeError(`it builds on call ${line.base}, which is missing or damaged`);
  return Object.fromEntries(SHARED_TEXTS.map((name) => [name, storeText(line[name] ?? [], base?.[name])])) as Texts;
}

type LineHead = Omit<ExchangeLine, 'response' | 'times'>;

const ROOM_FOR_HEADERS = 64 * 1024;

/** A line, with the two fields that grow with its response apart from the rest. */
interface LineInParts {
  head: LineHead;
  /** In pieces of JSON. */
  response(): Iterable<string>;
  times: number[];
}

/** A call as a line that needs no other, until `shareWith` turns its texts into deltas. */
export function lineInParts(
  trace: string,
  call: number,
  { exchange, turns, prompt, end, playground, redact, ahead, ...bodies }: ProxiedCall,
  shareWith?: { call: number; texts: Texts },
): LineInParts {
  const { protocol, url, startedAt, status, requestHeaders, responseHeaders, frames } = exchange;
  const { sideCalls, ...proxy } = exchange.proxy;
  const sent = {
    request: redact(bodies.request),
    clientRequest: redact(bodies.clientRequest ?? ''),
    wholeRequest: redact(JSON.stringify(exchange.wholeRequest) ?? ''),
    filledIn: writeFilledIn(end || turns.length ? turns : [{ prompt }]),
    sideCalls: sideCalls ? redact(JSON.stringify(sideCalls)) : '',
  };
  // A character takes up to three bytes.
  const room = LONGEST_LINE - ROOM_FOR_HEADERS - 3 * sum(Object.values(sent), ({ length }) => length);
  const { parts, loss } = responseWithin(exchange, room, ahead?.bytes ?? 0);
  const written = loss ? undefined : ahead;
  let echo = written?.echo ?? '';
  let partCount = 0;
  let lastPart: SplitResponse = [];
  for (const part of parts()) {
    const split = splitEchoes(redact(part));
    echo += split.echo;
    lastPart = split.response;
    partCount++;
  }
  function* response() {
    yield* written?.json ?? [];
    if (partCount === 1) yield jsonOfPart(lastPart);
    else for (const part of parts()) yield jsonOfPart(splitEchoes(redact(part)).response);
  }
  const texts = { ...sent, echo };
  const deltas = SHARED_TEXTS.filter((name) => texts[name]).map((name) => [
    name,
    deltaOf(texts[name], shareWith ? readText(shareWith.texts[name]) : ''),
  ]);
  const times = frames.map(({ at = 0 }) => Math.round(at * 10) / 10);
  const head: LineHead = {
    tokenloupe: RECORDING_VERSION,
    trace,
    type: 'exchange',
    call,
    base: shareWith?.call,
    dialect: protocol,
    url,
    startedAt,
    status,
    end,
    proxy: { ...proxy, tokenizer: proxy.tokenizer ?? playground?.tokenizer, notes: proxy.notes.concat(loss ?? []) },
    playground: playground && {
      id: playground.id,
      draft: deltaOf(redact(JSON.stringify(playground.draft)), texts.request),
    },
    requestHeaders,
    responseHeaders,
    ...Object.fromEntries(deltas),
  };
  return { head, response, times };
}

/** The line's JSON, in pieces that are made as they are asked for. Text that goes on across parts is one string. */
export function* jsonOfLine({ head, response, times }: LineInParts): Generator<string> {
  yield `${JSON.stringify(head).slice(0, -1)},"response":["`;
  yield* response();
  yield `"],"times":${JSON.stringify(times)}}`;
}

export const lineOf = (...given: Parameters<typeof lineInParts>): ExchangeLine =>
  JSON.parse([...jsonOfLine(lineInParts(...given))].join(''));

/** How far back a call's unchanged start is looked for. A harness may rewrite its last few turns on every call. */
const BASES_TRIED = 64;

/** One trace of a recording, built call by call: from lines when reading, and into lines when writing. */
export class RecordedTrace {
  trace: Trace;
  /** Roughly the bytes it keeps alive. */
  weight = 0;
  nextCall = 0;
  private readonly texts = new Map<number, Texts>();
  private readonly exchanges = new Map<number, Exchange>();
  private readonly prefixes = new Map<number, { base?: number; prefix?: Prefix }>();
  /** By node, the latest call whose path ran through it. */
  private readonly lastCallThrough: number[] = [];

  /**
   * With `graphOnly`, it keeps what the next call needs and drops what only a reader would.
   * With `whole`, it reads and keeps every call in full, which is what the usual reading is tested against.
   */
  constructor(
    id: string,
    private readonly options: { graphOnly?: boolean; whole?: boolean; vocabulary?: Vocabulary } = {},
  ) {
    this.trace = emptyTrace(id);
  }

  /** A copy that reads on without changing this one. It cannot take the tail of a call that was read before. */
  fork(): RecordedTrace {
    const { trace, weight, nextCall } = this;
    const copy = Object.assign(new RecordedTrace(trace.id, this.options), { trace, weight, nextCall });
    for (const [call, texts] of this.texts) copy.texts.set(call, texts);
    for (const [call, prefix] of this.prefixes) copy.prefixes.set(call, prefix);
    return copy;
  }

  /** Gives the nodes of the call's replies. Throws, changing nothing, if the line is damaged or depends on one that was. */
  read(line: RecordingLine): number[] {
    if (line.type === 'tail') {
      const exchange = this.exchanges.get(line.call);
      const frame = (exchange?.frames.push({ raw: line.text, output: 0 }) ?? 1) - 1;
      if (exchange) appendChunk(exchange, toUtf8(line.text));
      exchange?.faults.push({
        rule: 'data-after-end',
        severity: 'warning',
        frame,
        occurrences: 1,
        message: 'Data came after the end of the reply.',
      });
      return [];
    }
    const texts = textsOf(line, this.texts);
    const { whole, vocabulary } = this.options;
    if (!whole) {
      try {
        return this.add(line, texts, readAbridged(line, texts, vocabulary, this.trace, this.prefixesBefore(line)));
      } catch {
        // Reading it whole gives the right trace, or the right cause.
      }
    }
    return this.add(line, texts, readWhole(line, texts, vocabulary));
  }

  private add(line: ExchangeLine, texts: Texts, { exchange, turns, prefixIn }: ReadCall): number[] {
    const committed = this.commit(exchange, turns);
    const [reply] = committed.replies;
    const prefix = reply === undefined ? undefined : prefixIn?.(committed.trace, reply);
    this.accept(line, texts, exchange, committed);
    this.prefixes.set(line.call, { base: line.base, prefix });
    if (!this.options.whole) makeWireLazy(exchange, texts, line.response);
    return committed.replies;
  }

  private *prefixesBefore(line: ExchangeLine): Generator<Prefix> {
    for (let { base } = line, tried = 0; base !== undefined && tried < BASES_TRIED; tried++) {
      const earlier = this.prefixes.get(base);
      if (earlier?.prefix) yield earlier.prefix;
      base = earlier?.base;
    }
  }

  /** The call's line. It joins the trace only on `accept`, since later lines may copy only from lines that are on disk. */
  write(call: ProxiedCall): { json: Iterable<string>; loss?: string; accept(): void } {
    const committed = this.commit(call.exchange, call.turns);
    const path = committed.replies[0] === undefined ? [] : pathTo(committed.trace, committed.replies[0]);
    // The call that last went down the same branch has most in common, however many others ran in between.
    const base =
      path.map((node) => this.lastCallThrough[node]).findLast((earlier) => earlier !== undefined) ?? this.nextCall - 1;
    const texts = this.texts.get(base);
    const parts = lineInParts(this.trace.id, this.nextCall, call, texts && { call: base, texts });
    const line = parts.head;
    // A slice keeps its whole source string alive, so the pieces that stay are copied out of the bodies.
    const copied = { ...line, ...structuredClone(Object.fromEntries(SHARED_TEXTS.map((name) => [name, line[name]]))) };
    return {
      json: jsonOfLine(parts),
      // The line has a note of its own only if the reply did not fit.
      loss: line.proxy.notes[call.exchange.proxy.notes.length],
      accept: () => this.accept(line, textsOf(copied, this.texts), call.exchange, committed),
    };
  }

  private commit(exchange: Exchange, turns: Turn[]) {
    if (!this.options.graphOnly) return commitExchange(this.trace, exchange, turns);
    const bare = turns.map((turn) => ({
      ...turn,
      routing: undefined,
      prompt: turn.prompt && { ...turn.prompt, pieces: undefined },
      completion: turn.completion && { ids: turn.completion.ids, logprobs: turn.completion.logprobs },
    }));
    const { trace, replies } = commitExchange(this.trace, exchange, bare);
    return {
      replies,
      trace: {
        ...trace,
        calls: trace.calls.map((call) =>
          call.exchange ? { ...call, exchange: undefined, sampling: undefined } : call,
        ),
      },
    };
  }

  private accept(
    line: LineHead,
    texts: Texts,
    exchange: Exchange,
    { trace, replies }: { trace: Trace; replies: number[] },
  ): void {
    const addedTokens = sum(trace.nodes.slice(this.trace.nodes.length), (node) => node.tokenIds.length);
    const addedText = sum(
      SHARED_TEXTS.flatMap((name) => line[name] ?? []),
      (part) => (typeof part === 'string' ? part.length : 0),
    );
    this.weight += 4096 + 16 * addedTokens + 6 * addedText;
    this.nextCall = line.call + 1;
    this.texts.set(line.call, texts);
    if (this.options.graphOnly)
      for (const reply of replies) for (const node of pathTo(trace, reply)) this.lastCallThrough[node] = line.call;
    else this.exchanges.set(line.call, exchange);

    const error = trace.calls.at(-1)?.error;
    const failed = error !== undefined && exchange.outcome !== 'cancelled';
    const episode = { env: line.proxy.upstream, task: this.trace.episode.task ?? taskOf(exchange), errors: [] };
    this.trace = {
      ...trace,
      episode,
      rendererModel: line.proxy.tokenizer,
      ok: !failed,
      errors: failed ? [error] : [],
      stopCondition: exchange.outcome === 'pending' ? 'streaming' : exchange.outcome,
    };
  }
}

/** A recording has no task names, so a trace goes by the start of the question that opened it. */
export function taskOf({ protocol, request }: Exchange): string | undefined {
  const question = readConversationOrNothing(protocol, request).messages.findLast(({ role }) => role === 'user');
  // Joined anew, or the short label would keep the whole message alive.
  return question && ([...ellipsis(messageText(question).trim(), 60).replace(/\s+/g, ' ')].join('') || undefined);
}
