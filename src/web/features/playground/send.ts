import { completePrompt, completeTurns, type RenderedPrompt } from '../../../core/engines/capture';
import type { CallRoute } from '../../../core/engines/engine';
import { ExchangeReader } from '../../../core/protocols/exchange';
import { commitExchange, readConversationOrNothing, turnsOf } from '../../../core/protocols/turns';
import { newId } from '../../../core/support/ids';
import { ellipsis, errorText } from '../../../core/support/words';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { type Message, messageText } from '../../../core/trace/message';
import type { Trace } from '../../../core/trace/trace';
import type { PromptTokens, Turn } from '../../../core/trace/turn';
import { fetchUpstream } from '../../data/upstreams';
import { currentUrl } from '../../data/url';
import { showBranchOf, showReply, useConversation } from './conversation';
import { changeCapture, newSeed, useDraft } from './draft';
import { type HistoryEntry, remember, type SavedCall } from './history';
import type { Target } from './target';

/** A longer reply is left where the reader is, rather than scrolled back to its first token. */
const SHORT_REPLY = 200;

/** Above this many frames a second nobody follows single tokens, so drawing less often keeps the page responsive. */
const FASTER_THAN_READING = 300;
const FAST_STREAM_PAUSE_MS = 100;

function routeCaller({ name }: Target, signal: AbortSignal): CallRoute {
  return async (path, body) => {
    const init = {
      method: body ? 'POST' : 'GET',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
      signal,
    };
    const response = await fetchUpstream(name, path, init).catch(() => undefined);
    return response?.ok ? response.json().catch(() => undefined) : undefined;
  };
}

/** Feeds the response to `reader` until it ends, however it ends. */
async function receive(
  target: Target,
  reader: ExchangeReader,
  signal: AbortSignal,
  onProgress: () => void,
): Promise<Pick<SavedCall, 'times' | 'end'>> {
  const start = performance.now();
  const times: number[] = [];
  let cause: string | undefined;
  try {
    const response = await fetchUpstream(target.name, target.path, {
      method: 'POST',
      // The proxy records a conversation's calls as one trace.
      headers: [...target.headers, ['x-tokenloupe-session', `playground-${useConversation.getState().trace.id}`]],
      body: JSON.stringify(target.body),
      signal,
    });
    reader.head(response.status, response.headers);
    const body = response.body?.getReader();
    for (
      let read = await body?.read();
      read && !read.done && !signal.aborted && reader.isOpen;
      read = await body?.read()
    ) {
      times.push(performance.now() - start);
      reader.push(read.value, times.at(-1));
      onProgress();
    }
    void body?.cancel().catch(() => undefined);
  } catch (error) {
    cause = `The connection was lost (${errorText(error)}).`;
  }
  const end = {
    how: signal.aborted ? 'cancelled' : cause ? 'broken' : 'closed',
    at: performance.now() - start,
    cause,
  } as const;
  reader.end(end.how, end.at, cause);
  return { times, end };
}

/** Draws the reply so far at most once an animation frame, through the same commit that will add it for good. */
function livePreview(base: Trace, reader: ExchangeReader, vocabulary: () => Vocabulary | undefined, stop: () => void) {
  const { exchange, reducer } = reader;
  const conversation = readConversationOrNothing(exchange.dialect, exchange.request);
  let rendered: RenderedPrompt | undefined;
  let prompt: PromptTokens | undefined;
  let promptSource: unknown;
  let shownNode: number | undefined;
  let scheduled = false;
  let drawnAt = 0;
  let framesDrawn = 0;
  let pause = 0;

  function draw(): void {
    scheduled = false;
    const framesPerSecond = (1000 * (exchange.frames.length - framesDrawn)) / (performance.now() - drawnAt);
    pause = framesPerSecond > FASTER_THAN_READING ? FAST_STREAM_PAUSE_MS : 0;
    drawnAt = performance.now();
    framesDrawn = exchange.frames.length;
    if (useConversation.getState().trace !== base || !reader.isOpen) return;
    if (promptSource !== (reducer.promptIds ?? rendered)) {
      promptSource = reducer.promptIds ?? rendered;
      prompt = completePrompt(
        conversation.messages,
        reducer.promptIds && { ids: reducer.promptIds },
        rendered,
        vocabulary(),
      );
    }
    const choices = reducer.choices();
    const waiting: Message = { role: 'assistant', content: '' };
    const turns = (choices.length ? choices : [undefined]).map(
      (choice): Turn => ({
        ...conversation,
        prompt,
        reply: choice?.message ?? waiting,
        completion: choice?.completion,
        call: { exchange },
      }),
    );
    const { trace, replies } = commitExchange(base, exchange, turns);
    useConversation.setState({ inFlight: { preview: trace, stop } });
    if (shownNode !== replies[0]) showBranchOf(trace, replies[0]);
    shownNode = replies[0];
  }

  const schedule = () => {
    if (scheduled) return;
    scheduled = true;
    const wait = drawnAt + pause - performance.now();
    if (wait > 0) setTimeout(() => requestAnimationFrame(draw), wait);
    else requestAnimationFrame(draw);
  };
  draw();
  return {
    schedule,
    setRendered(value: RenderedPrompt | undefined) {
      rendered = value;
      schedule();
    },
  };
}

const gistOf = (message: Message | undefined) =>
  message
    ? ellipsis(
        messageText(message).trim() ||
          message.toolCalls?.map((call) => `${call.name}()`).join(' ') ||
          message.reasoning ||
          '',
        200,
      )
    : '';

export async function send(target: Target, vocabulary: () => Vocabulary | undefined): Promise<void> {
  const { trace: base, inFlight } = useConversation.getState();
  if (inFlight) return;
  const draft = { ...useDraft.getState().draft, upstream: target.name };
  const { dialect, capture } = draft;
  const { engine, body: request, upstream } = target;
  const stopping = new AbortController();
  const call = routeCaller(target, stopping.signal);
  // The proxy adds the key; it is listed so that the wire shows one was sent.
  const requestHeaders =
    upstream && upstream.key !== 'none'
      ? [...target.headers, ['authorization', ''] as [string, string]]
      : target.headers;
  const reader = new ExchangeReader({
    dialect,
    request,
    requestHeaders,
    url: (upstream?.url ?? '') + target.path,
    startedAt: Date.now() / 1000,
  });
  const preview = livePreview(base, reader, vocabulary, () => stopping.abort());

  const captures = dialect === 'chat' && upstream !== undefined && capture.mode !== 'off';
  const rendering = captures && !capture.trainingMetadata ? engine.renderPrompt?.(call, request) : undefined;
  void rendering?.then(preview.setRendered);
  const { times, end } = await receive(target, reader, stopping.signal, preview.schedule);

  const { exchange } = reader;
  const received = turnsOf(reader);
  const exact = captures && capture.mode === 'exact';
  const turns = await completeTurns(received, {
    engine,
    call,
    request,
    exact,
    rendered: received.length ? await rendering : undefined,
    vocabulary: vocabulary(),
  });
  const { trace, replies } = commitExchange(base, exchange, turns);
  const entry: HistoryEntry = {
    version: 1,
    id: newId(),
    conversation: base.id,
    at: Date.now(),
    draft,
    outcome: exchange.refusal ? 'refused' : exchange.outcome,
    asked: gistOf(readConversationOrNothing(dialect, request).messages.at(-1)),
    answered: gistOf(turns[0]?.reply) || (trace.calls.at(-1)?.error?.message ?? ''),
    tokenizerName: target.tokenizerName,
  };
  const { url, startedAt, status, responseHeaders, chunks } = exchange;
  const filledIn = turns.map(({ prompt, completion }, choice) => ({
    prompt,
    completion: completion === received[choice]?.completion ? undefined : completion,
  }));
  // Stored before it is shown as finished, so that a reload at that moment loses nothing.
  await remember(entry, {
    dialect,
    url,
    request,
    requestHeaders: exchange.requestHeaders,
    startedAt,
    status,
    responseHeaders,
    chunks,
    times,
    end,
    filledIn,
  });

  if (useConversation.getState().trace !== base) return;
  useConversation.setState({ trace, inFlight: undefined, current: { entry, replies } });
  const userSelected = replies.length > 0 && currentUrl().params.node !== 'none';
  if (!userSelected)
    ((turns[0]?.completion?.ids.length ?? 0) <= SHORT_REPLY ? showReply : showBranchOf)(trace, replies[0]);
  if (exact) changeCapture({ seed: newSeed() });
}
