import * as z from 'zod/mini';
import { upstreamNameSchema } from './engines/upstream';
import type { Header } from './protocols/exchange';
import { jsonObject } from './support/decode';

/** Lanes run side by side, each a few calls at a time. */
export const lanesSchema = z.array(
  z.array(
    z.object({
      upstream: upstreamNameSchema,
      path: z.enum(['/v1/chat/completions', '/chat/completions', '/v1/messages']),
      session: z.string().check(z.regex(/^[\w.-]{1,200}$/)),
      body: jsonObject,
    }),
  ),
);
export type Lanes = z.infer<typeof lanesSchema>;

/** One line of `/api/together`. `at` is milliseconds since that call was sent, and `bytes` has a character for each. */
export type TogetherEvent = { lane: number; call: number; at: number } & (
  | { status: number; headers: Header[] }
  | { bytes: string }
  | { end: 'closed' | 'broken'; cause?: string }
);
