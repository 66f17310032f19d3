import * as z from 'zod/mini';
import { sameItems } from '../support/bytes';
import { wholeNumber } from '../support/decode';
import { dig, type JsonObject, setIn, withoutUndefined } from '../support/json';
import { misreadsPrompt } from '../text/fit';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { deriveSpans } from '../trace/derive-spans';
import type { Message } from '../trace/message';
import type { PromptTokens, Turn } from '../trace/turn';
import type { Engine } from './engine';
import type { PostToModel } from './token-routes/routes';

export const captureSchema = z.object({
  /** `off` adds nothing; `tokens` asks for ids and logprobs; `exact` also takes the server's most complete route. */
  mode: z.enum(['off', 'tokens', 'exact']),
  alternatives: z._default(wholeNumber, 0),
  trainingMetadata: z._default(z.boolean(), false),
  /** Used where exact mode must be able to repeat the call. */
  seed: z._default(z.int(), () => Math.floor(Math.random() * 2 ** 31)),
});
export type Capture = z.infer<typeof captureSchema>;

/** Asks the proxy for a `Capture`, as JSON, on one call. */
export const CAPTURE_HEADER = 'x-tokenloupe-capture';

export const TRAINING_FIELDS = { return_token_ids: true, return_training_metadata: true };

/** A Chat request with the fields that `capture` needs. Fields that the request sets itself are kept, but for `stream`. */
export function withCapture(request: JsonObject, engine: Engine, capture: Capture): JsonObject {
  if (capture.mode === 'off') return request;
  let body = request;
  if (capture.mode === 'exact' || capture.trainingMetadata) {
    body = withoutUndefined({
      ...body,
      stream: body.stream === undefined ? undefined : false,
      stream_options: undefined,
    });
  } else if (body.stream && dig(body, 'stream_options', 'include_usage') === undefined) {
    body = setIn(body, ['stream_options', 'include_usage'], true);
  }
  const fields = withoutUndefined({
    ...engine.tokenFields(body, capture.alternatives),
    ...(capture.mode === 'exact' && engine.exactFields?.(capture.seed)),
    ...(capture.trainingMetadata && TRAINING_FIELDS),
    // Alternatives without logprobs are a 400.
    ...(body.logprobs === false && { top_logprobs: undefined, n_probs: undefined }),
  });
  return {
    ...body,
    ...Object.fromEntries(Object.entries(fields).filter(([key]) => (body[key] ?? undefined) === undefined)),
  };
}

export type RenderedPrompt = Pick<PromptTokens, 'ids' | 'pieces'>;

/** The prompt as far as it is known: recorded ids win over rendered ones, and spans are derived where none came. */
export function completePrompt(
  messages: Message[],
  recorded: PromptTokens | undefined,
  rendered: RenderedPrompt | undefined,
  vocabulary?: Vocabulary,
): PromptTokens | undefined {
  const base: PromptTokens | undefined = recorded ?? (rendered && { ...rendered, idsAre: 'derived' });
  if (!base) return undefined;
  const prompt = rendered && sameItems(rendered.ids, base.ids) ? { ...base, pieces: rendered.pieces } : base;
  if (prompt.spans) return prompt;
  const usable = vocabulary && !misreadsPrompt(messages, prompt.ids, vocabulary) ? vocabulary : undefined;
  if (!prompt.pieces && !usable) return prompt;
  const pieces = Array.from(
    prompt.ids,
    (id, position) => prompt.pieces?.[position] ?? usable?.bytesOf(id) ?? new Uint8Array(),
  );
  const derived = deriveSpans(messages, pieces, usable);
  return { ...prompt, spans: derived.spans, isContent: prompt.isContent ?? derived.isContent, spansAre: 'derived' };
}

export interface TurnSources {
  engine: Engine;
  post: PostToModel;
  request: JsonObject;
  exact: boolean;
  rendered?: RenderedPrompt;
  vocabulary?: Vocabulary;
}

/** Fills in what a stock server's reply leaves out. Nothing is used that disagrees with the reply's own counts. */
export async function completeTurns(
  turns: Turn[],
  { engine, post, request, exact, rendered, vocabulary }: TurnSources,
) {
  const [first] = turns;
  if (!first) return turns;
  const counted = first.call.usage?.promptTokens;
  // A prompt without its completion would claim that the reply had no tokens.
  const trusted =
    first.completion && (counted === undefined || counted === rendered?.ids.length) ? rendered : undefined;
  const prompt = completePrompt(first.messages, first.prompt, trusted, vocabulary);
  // Several choices do not come from one seed in a way that can be repeated one by one.
  const recovered =
    exact && prompt && turns.length === 1 && first.completion?.missing?.count
      ? await engine.recoverTokens?.(post, request, prompt.ids, first.completion)
      : undefined;
  return turns.map((turn): Turn => ({ ...turn, prompt, completion: recovered ?? turn.completion }));
}
