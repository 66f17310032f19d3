import * as z from 'zod/mini';
import { captureSchema } from '../engines/capture';
import { playgroundProtocolIdSchema, protocolIdSchema } from '../protocols';
import { fromUtf8 } from '../support/bytes';
import { jsonObject, wholeNumber } from '../support/decode';
import type { StoredText } from './stored-text';

export const RECORDING_VERSION = 1;

/** In bytes. Readers skip a record that is longer. */
export const LONGEST_LINE = 256 * 2 ** 20;

const delta = z.array(
  z.union([z.string(), z.tuple([wholeNumber, wholeNumber])], { error: 'a string or [start, length]' }),
);
const headers = z.array(z.tuple([z.string(), z.string()]));

/** A request as it was written in the playground, before any field was added to it. */
export const draftSchema = z.object({
  /** Absent until one is picked: the first there is. */
  upstream: z.optional(z.string()),
  dialect: playgroundProtocolIdSchema,
  body: jsonObject,
  capture: captureSchema,
  /** What a pasted curl command brought besides its body. It lasts until the next conversation. */
  pasted: z.optional(z.object({ headers, keyHeader: z.optional(z.string()), earlierCapture: captureSchema })),
});
export type Draft = z.infer<typeof draftSchema>;

/** What the playground has recorded beside a call, so that History can bring it back. */
export const playgroundNoteSchema = z.object({
  id: z.string().check(z.regex(/^[\w-]+$/, { error: 'an id of letters, digits, "_" or "-"' })),
  draft: draftSchema,
  tokenizer: z.optional(z.string()),
});
export type PlaygroundNote = z.infer<typeof playgroundNoteSchema>;

const lineStart = { tokenloupe: z.literal(RECORDING_VERSION), trace: z.string(), call: wholeNumber };

/** The texts that repeat from call to call, each stored as a delta against the same text of the base call. */
export const SHARED_TEXTS = ['request', 'clientRequest', 'wholeRequest', 'echo', 'filledIn', 'sideCalls'] as const;
export type SharedText = (typeof SHARED_TEXTS)[number];
export type Texts = Record<SharedText, StoredText>;

export const exchangeLine = z.object({
  ...lineStart,
  type: z.literal('exchange'),
  base: z.optional(wholeNumber),
  dialect: protocolIdSchema,
  url: z.optional(z.string()),
  startedAt: z.optional(z.number()),
  status: z.optional(z.int()),
  requestHeaders: headers,
  responseHeaders: headers,
  request: z.optional(delta),
  clientRequest: z.optional(delta),
  wholeRequest: z.optional(delta),
  echo: z.optional(delta),
  filledIn: z.optional(delta),
  sideCalls: z.optional(delta),
  response: z.array(z.union([z.string(), wholeNumber], { error: 'a string or a length' })),
  times: z.array(z.number()),
  /** Absent only in a call that is still in flight, which is sent to the page but never written. */
  end: z.optional(
    z.object({
      how: z.enum(['closed', 'broken', 'cancelled']),
      at: z.optional(z.number()),
      cause: z.optional(z.string()),
    }),
  ),
  proxy: z.object({
    upstream: z.string(),
    tokenizer: z.optional(z.string()),
    attempt: wholeNumber,
    bridged: z.boolean(),
    bridgedFrom: z.optional(protocolIdSchema),
    added: z.array(z.object({ field: z.string(), value: z.optional(z.unknown()), layer: z.string() })),
    notes: z.array(z.string()),
    sideCallsOmitted: z.optional(wholeNumber),
  }),
  /** On a call that the playground made. The draft's JSON copies from this line's own request. */
  playground: z.optional(z.object({ id: z.string(), draft: delta })),
});

export const sideCallsSchema = z.array(
  z.object({ url: z.optional(z.string()), status: z.optional(z.int()), request: z.string(), response: z.string() }),
);

const tailLine = z.object({ ...lineStart, type: z.literal('tail'), text: z.string() });

export const lineSchema = z.discriminatedUnion('type', [exchangeLine, tailLine], { error: '"exchange" or "tail"' });

export type ExchangeLine = z.infer<typeof exchangeLine>;
export type RecordingLine = z.infer<typeof lineSchema>;

const OPENING = /^\ufeff?\{\s*"tokenloupe":\s*\d+\s*,(?:\s*"trace":\s*("(?:[^"\\]|\\.)*"))?/;

export const isRecording = (opening: string) => OPENING.test(opening);

/** The trace id as written, quotes included. Lines open with it, so that they can be grouped without being parsed. */
export const quotedTraceId = (bytes: Uint8Array) => OPENING.exec(fromUtf8(bytes.subarray(0, 2048)))?.[1];
