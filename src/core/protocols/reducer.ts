import { asNumber, asString, dig, type JsonObject } from '../support/json';
import { ellipsis } from '../support/words';
import type { Message } from '../trace/message';
import type { TraceError, Usage } from '../trace/trace';
import type { CompletionTokens, Turn } from '../trace/turn';
import type { SseEvent } from './sse';

/** One answer so far. Cheap enough to take on every animation frame. */
export interface Choice {
  index: number;
  message: Message;
  /** In Chat's words, whatever the protocol. */
  finishReason?: string;
  /** As the server wrote it, where the protocol has words of its own. */
  ownFinishReason?: string;
  completion?: CompletionTokens;
  /** The stop string or id that ended it, from servers that say. */
  matchedStop?: string | number;
  /** It used every token allowed inside a tool call, though its finish reason says otherwise. */
  cutAtLimit?: boolean;
}

/** What a reply adds to a turn. It has messages, tools or call details only where it knows better than the request. */
export type Answer = Choice & Partial<Omit<Turn, 'reply'>> & { usage?: Usage };

/** Folds the frames of a stream, or one JSON body, into a reply. Bad frames throw `ShapeError` and change nothing more. */
export interface Reducer {
  readonly model?: string;
  readonly usage?: Usage;
  readonly error?: TraceError;
  /** Whether the protocol's `streamEnd` has arrived. */
  readonly terminated: boolean;
  /** Whether the reply needs nothing more, were the stream to end here. */
  readonly isWhole: boolean;
  /** Prompt ids, as soon as the server has sent them. */
  readonly promptIds?: Int32Array;
  /** Returns how many tokens, or else pieces of output, the event carried. */
  event(event: SseEvent, json: unknown): number;
  body(json: unknown): void;
  /** Runs the checks that need the whole reply. `whole` is false if it was cut short or cancelled. */
  close(whole: boolean): void;
  choices(): Choice[];
  /** Validates training metadata, and throws `TurnRefused` if it breaks a rule. The server was free to ignore `optionalFlags`. */
  answers(whole: boolean, optionalFlags: string[]): Answer[];
  /** The reply as a non-streamed call would have given it. */
  assembled(): JsonObject;
}

/** Finds an error in any of the shapes that servers use, or nothing if `json` is not one. */
export function readError(json: unknown, statusCode?: number): TraceError | undefined {
  const flat = dig(json, 'object') === 'error' ? json : undefined;
  const error = dig(json, 'error') ?? flat ?? dig(json, 'detail');
  if (error === undefined) return undefined;
  return {
    type: asString(dig(error, 'type')) ?? 'UpstreamError',
    message: asString(error) ?? asString(dig(error, 'message')) ?? ellipsis(JSON.stringify(error), 2000),
    statusCode: statusCode ?? asNumber(dig(error, 'code')),
  };
}
