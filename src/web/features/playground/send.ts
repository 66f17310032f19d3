import { CAPTURE_HEADER } from '../../../core/engines/capture';
import { urlAt } from '../../../core/engines/upstream';
import { protocolOf } from '../../../core/protocols';
import { ExchangeReader } from '../../../core/protocols/exchange';
import { readFilledIn } from '../../../core/recordings/filled-in';
import { historyCallOf, PLAYGROUND_HEADER } from '../../../core/recordings/history';
import type { Draft, PlaygroundNote } from '../../../core/recordings/line';
import { newId } from '../../../core/support/ids';
import { errorText } from '../../../core/support/words';
import type { Ending } from '../../../core/trace/exchange';
import { api } from '../../data/api';
import { fetchUpstream } from '../../data/upstreams';
import { currentUrl } from '../../data/url';
import { showBranchOf, showReply, showSent, useConversation } from './conversation';
import { changeCapture, newSeed, useDraft } from './draft';
import { keepInBrowser, refreshHistory } from './history';
import { livePreview } from './preview';
import { type Target, targetFor } from './target';

/** A longer reply is left where the reader is, rather than scrolled back to its first token. */
const SHORT_REPLY = 200;
const SAVE_POLL_MS = 100;

function requestFor({ upstream, headers, ownBody }: Target, conversation: string, playground: PlaygroundNote) {
  const request = JSON.stringify(ownBody);
  if (!upstream) return { headers, body: request };
  const { dialect, capture } = playground.draft;
  const proxyHeaders = new Headers(headers);
  proxyHeaders.set('x-tokenloupe-session', conversation);
  proxyHeaders.set(PLAYGROUND_HEADER, '1');
  if (protocolOf(dialect).takesTokenFields) proxyHeaders.set(CAPTURE_HEADER, JSON.stringify(capture));
  return { headers: proxyHeaders, body: JSON.stringify({ playground, request }) };
}

/** Feeds the response to `reader` until it ends, however it ends. */
async function receive(
  responding: Promise<Response>,
  reader: ExchangeReader,
  signal: AbortSignal,
  onProgress: () => void,
): Promise<Ending> {
  const start = performance.now();
  let cause: string | undefined;
  try {
    const response = await responding;
    reader.head(response.status, response.headers);
    const body = response.body?.getReader();
    for (
      let read = await body?.read();
      read && !read.done && !signal.aborted && reader.isOpen;
      read = await body?.read()
    ) {
      reader.push(read.value, performance.now() - start);
      onProgress();
    }
    void body?.cancel().catch(() => undefined);
  } catch (error) {
    cause = `The connection was lost (${errorText(error)}).`;
  }
  const how = signal.aborted ? 'cancelled' : cause ? 'broken' : 'closed';
  const at = performance.now() - start;
  reader.end(how, at, cause);
  return { how, at, cause };
}

/** Whether the server has the call. One that was stopped is saved a moment after the page lets go of it. */
async function isOnServer(id: string): Promise<boolean> {
  for (;;) {
    const entry = (await refreshHistory()).find((each) => each.id === id);
    if (entry?.outcome !== 'pending') return entry !== undefined;
    await new Promise((resolve) => setTimeout(resolve, SAVE_POLL_MS));
  }
}

export async function send(target: Target): Promise<void> {
  const { trace: base, inFlight } = useConversation.getState();
  if (inFlight || target.isMissing) return;
  const { draft, upstream } = target;
  const note = { id: newId(), draft: { ...draft, upstream: target.name }, tokenizer: target.tokenizerName };
  const stopping = new AbortController();
  const { signal } = stopping;
  const reader = new ExchangeReader({
    protocol: draft.dialect,
    request: target.body,
    requestHeaders: target.headers,
    url: urlAt(upstream?.url ?? '', target.path),
    startedAt: Date.now() / 1000,
  });
  const preview = livePreview(base, reader, () => stopping.abort());
  const keep = (end: Ending) => keepInBrowser(historyCallOf(base.id, note, reader.exchange, end));

  const init = { method: 'POST', signal, ...requestFor(target, base.id, note) };
  const end = await receive(fetchUpstream(target.name, target.path, init), reader, signal, () => {
    preview.schedule();
    // No server records a preset, so what has arrived is kept as it would stand after a reload.
    if (!upstream) void keep({ how: 'cancelled', at: reader.exchange.frames.at(-1)?.at });
    // The server renders the prompt while it waits for the first token. It is shown at the end if this fails.
    else if (target.engine.renderPrompt && reader.exchange.chunks.length === 1)
      void api.history[':id']['filled-in']
        .$get({ param: { id: note.id } })
        .then(async (response) => preview.setRendered(readFilledIn(await response.text()).prompt))
        .catch(() => undefined);
  });
  // A server that is gone, or whose disk is full, has not recorded the call.
  if (!upstream || !(await isOnServer(note.id))) {
    await keep(end);
    await refreshHistory();
  }

  if (draft.capture.mode === 'exact') changeCapture({ seed: newSeed() });
  if (!(await showSent(base.id, note.id))) return;
  const { trace, current } = useConversation.getState();
  const [reply] = current?.replies ?? [];
  if (reply !== undefined && currentUrl().params.node !== 'none') return;
  const tokens = reader.reducer.choices()[0]?.completion?.ids.length ?? 0;
  (tokens <= SHORT_REPLY ? showReply : showBranchOf)(trace, reply);
}

/** Sends an earlier call's draft, whatever the form now holds. */
export function sendAgain(draft: Draft): Promise<void> {
  return targetFor(draft).then(send, (error: unknown) =>
    useDraft.setState({ refusal: `The call was not sent again. ${errorText(error)}` }),
  );
}
