import { at, sum } from '../support/lists';
import { count, integer } from '../support/words';
import type { Message, Tool } from './message';
import type { Alternative, Provenance, Routing, SamplingMask, TraceNode } from './node';
import type { ModelCall, Trace } from './trace';

export type MessageSpan = readonly [start: number, end: number];

export interface PromptTokens {
  ids: Int32Array;
  /** One per request message; null where the server could not tell. */
  spans?: (MessageSpan | null)[];
  isContent?: Uint8Array;
  pieces?: (Uint8Array | undefined)[];
  idsAre?: Provenance;
  spansAre?: Provenance;
}

export interface CompletionTokens {
  ids: Int32Array;
  /** 0 for a token that was put into the reply rather than sampled. Absent if all were sampled. */
  mask?: Uint8Array;
  logprobs?: Float64Array;
  pieces?: readonly (Uint8Array | undefined)[];
  alternatives?: readonly (Alternative[] | undefined)[];
  samplingMask?: SamplingMask;
  missing?: TraceNode['missing'];
  recovered?: TraceNode['recovered'];
  weightVersions?: TraceNode['weightVersions'];
}

/** One answered model call, in no particular protocol. */
export interface Turn {
  messages: Message[];
  tools: Tool[];
  reply: Message;
  call: ModelCall;
  prompt?: PromptTokens;
  completion?: CompletionTokens;
  /** Row i belongs to position `start + i` of the prompt followed by the completion. */
  routing?: Routing & { start: number };
  mediaTokens?: Trace['mediaTokens'];
  /** The call's first messages and tokens are on the path to this node, and are left out here. See `isLatestPath`. */
  continues?: number;
  /** The nodes that hold its first messages, if they have been found already. */
  reused?: number[];
}

/** A turn that breaks one of the ten numbered rules of the training-metadata contract. */
export class TurnRefused extends Error {
  constructor(
    readonly rule: number,
    readonly reason: string,
  ) {
    super(`Rule ${rule}: ${reason}`);
  }
}

function requireLength(rule: number, what: string, found: number | undefined, expected: number, noun: string) {
  if (found === undefined || found === expected) return;
  throw new TurnRefused(rule, `${what} has ${count(found, 'entry', 'entries')} for ${count(expected, noun)}.`);
}

/** The rules that hold whatever the wire format. Those about what was asked for are with the protocol. */
export function validateTurn({ messages, prompt, completion, routing }: Turn): void {
  if (completion) {
    requireLength(3, 'logprobs', completion.logprobs?.length, completion.ids.length, 'completion token');
    if (completion.samplingMask) validateSamplingMask(completion.samplingMask, completion.ids.length);
  }
  if (prompt) {
    requireLength(6, 'message_spans', prompt.spans?.length, messages.length, 'request message');
    validateSpans(prompt.spans ?? [], prompt.ids.length);
    requireLength(8, 'is_content', prompt.isContent?.length, prompt.ids.length, 'prompt token');
  }
  if (routing) validateRouting(routing, (prompt?.ids.length ?? 0) + (completion?.ids.length ?? 0));
}

function validateSpans(spans: (MessageSpan | null)[], promptLength: number): void {
  let previousEnd = 0;
  spans.forEach((span, message) => {
    if (!span) return;
    const [start, end] = span;
    if (!(previousEnd <= start && start <= end && end <= promptLength)) {
      throw new TurnRefused(
        7,
        `message_spans[${message}] is [${start}, ${end}], but must run forwards from the previous span's end ` +
          `(${previousEnd}) to at most the prompt's length (${promptLength}).`,
      );
    }
    previousEnd = end;
  });
}

function validateSamplingMask({ ids, counts }: SamplingMask, completionLength: number): void {
  requireLength(9, 'sampling_mask', counts.length, completionLength, 'completion token');
  const negative = counts.findIndex((size) => size < 0);
  if (negative >= 0) throw new TurnRefused(9, `sampling_mask.counts[${negative}] is ${at(counts, negative)}.`);
  const total = sum(counts, (size) => size);
  if (total !== ids.length) {
    throw new TurnRefused(
      9,
      `sampling_mask.counts add up to ${integer(total)}, but it has ${count(ids.length, 'id')}.`,
    );
  }
}

function validateRouting({ experts, layers, topK, start }: NonNullable<Turn['routing']>, length: number): void {
  const rows = experts.length / (layers * topK);
  const expected = length - 1 - start;
  if (start < 0 || rows !== expected) {
    throw new TurnRefused(
      10,
      `routed_experts has ${count(rows, 'row')} from position ${start}; ${count(length, 'token')} need ${expected}.`,
    );
  }
}
