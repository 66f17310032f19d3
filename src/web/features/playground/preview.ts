import { completePrompt, type RenderedPrompt } from '../../../core/engines/capture';
import type { ExchangeReader } from '../../../core/protocols/exchange';
import { commitExchange, readConversationOrNothing } from '../../../core/protocols/turns';
import type { Message } from '../../../core/trace/message';
import type { Trace } from '../../../core/trace/trace';
import type { PromptTokens, Turn } from '../../../core/trace/turn';
import { showBranchOf, useConversation } from './conversation';

/** Above this many frames a second nobody follows single tokens, so drawing less often keeps the page responsive. */
const FASTER_THAN_READING = 300;
const FAST_STREAM_PAUSE_MS = 100;

/** Draws the reply so far at most once an animation frame, through the same commit that will add it for good. */
export function livePreview(base: Trace, reader: ExchangeReader, stop: () => void) {
  const { exchange, reducer } = reader;
  const conversation = readConversationOrNothing(exchange.protocol, exchange.request);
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
        useConversation.getState().vocabulary,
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
