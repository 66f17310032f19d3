import { withOneSystemMessage } from '../../core/protocols/chat/system-messages';
import { asArray, canonicalJson, type JsonObject, pick, withoutUndefined } from '../../core/support/json';

/** Another way to ask, for a server that refuses something that we put in the request and the client did not. */
export interface Fallback {
  /** What is done. It also identifies the fallback, once the upstream is known to need it. */
  change: string;
  /** Matches an error that calls for it. */
  cue: RegExp;
  /** Not worth trying after an error that names no cause. */
  needsCue?: boolean;
  /** Afterwards the request must no longer be offered this fallback. */
  apply(body: JsonObject): JsonObject;
}

type Offer = (body: JsonObject) => Fallback[];

/** Validators often repeat the whole request, so a name that is followed by its value is not a complaint about it. */
const mentionOf = (names: string) => new RegExp(`\\b(${names})\\b(?!\\\\?["']: ?(true|false|[\\d{[]))`, 'i');

/** A field goes too if the error names one that it depends on. */
const CUES: Record<string, string> = {
  logprobs: 'log.?probs',
  top_logprobs: '(top.)?log.?probs',
  return_training_metadata: 'return_training_metadata|return_token_ids',
  chat_template_kwargs: 'chat_template_kwargs|enable_thinking',
  stream_options: 'stream_options|include_usage',
  reasoning_effort: 'reasoning.effort|thinking',
};

/** Remembered with their value, so that a refusal of 50 alternatives does not cost a later call its 5. */
const BY_VALUE = ['top_logprobs', 'reasoning_effort'];

/** Puts each of `fields` back as the client had it. */
const restoring = (fields: string[], given: JsonObject, body: JsonObject): Fallback[] =>
  fields
    .filter((field) => canonicalJson(body[field]) !== canonicalJson(given[field]))
    .map((field) => ({
      change: `${field}${BY_VALUE.includes(field) ? ` ${JSON.stringify(body[field])}` : ''} is left out`,
      cue: mentionOf(CUES[field] ?? field),
      apply: (request) =>
        withoutUndefined({
          ...request,
          [field]: given[field],
          ...(field === 'logprobs' && { top_logprobs: given.top_logprobs }),
        }),
    }));

/** For the fields that token capture added to `given`. */
export const captureFallbacks =
  (given: JsonObject): Offer =>
  (body) => {
    const fields = Object.keys(body).filter((field) => field !== 'stream');
    return restoring(fields, given, body);
  };

const BRIDGE_FIELDS = ['chat_template_kwargs', 'stream_options', 'reasoning_effort'];

/** For the choices that a bridge made in writing `given` as a Chat request. */
export const bridgeFallbacks =
  (given: JsonObject): Offer =>
  (body) => {
    const own = pick(given, 'chat_template_kwargs', 'reasoning_effort');
    const isPastHigh = !own.reasoning_effort && /^(xhigh|max)$/.test(String(body.reasoning_effort));
    const fields = BRIDGE_FIELDS.filter((field) => !(isPastHigh && field === 'reasoning_effort'));
    const offered = restoring(fields, own, body);
    if (isPastHigh) {
      offered.push({
        change: `the effort "${body.reasoning_effort}" is sent as "high"`,
        cue: mentionOf('reasoning.effort'),
        apply: (request) => ({ ...request, reasoning_effort: 'high' }),
      });
    }
    if (body.max_tokens !== undefined) {
      offered.push({
        change: 'max_tokens is sent as max_completion_tokens',
        cue: /supported.*max_completion_tokens|max_completion_tokens\W+instead/is,
        // A server that does not know the newer name would ignore the limit.
        needsCue: true,
        apply: ({ max_tokens, ...request }) => ({ ...request, max_completion_tokens: max_tokens }),
      });
    }
    const messages = asArray(body.messages);
    const rewritten = withOneSystemMessage(messages);
    if (rewritten !== messages) {
      offered.push({
        change: 'the opening system messages are joined, and later ones are sent as user text',
        cue: /system\W+(message|role|prompt)|\broles?\b(?!\\?["']:)/i,
        apply: (request) => ({ ...request, messages: rewritten }),
      });
    }
    return offered;
  };

/** Applies the fallbacks that are `needed`, and gives the others, which a refusal may yet call for. */
export function applyFallbacks(request: JsonObject, offer: Offer, needed: ReadonlySet<string>) {
  const applied: string[] = [];
  for (let body = request; ; ) {
    const untried = offer(body);
    const next = untried.find(({ change }) => needed.has(change));
    if (!next) return { body, applied, untried };
    applied.push(next.change);
    body = next.apply(body);
  }
}

const REFUSALS = [400, 403, 422];
const CLIENTS_OWN_FAULT = /context|too (long|large)|api.?key/i;
const ABOUT_ALTERNATIVES = /top.?logprobs|logprobs\W+(of|must|value)|logprobs.*\b(max|maximum|range|at most)\b/i;

/** The fallbacks to try after this error: those that it names, or all if it names nothing of the request. */
export function fallbacksFor(untried: Fallback[], request: JsonObject, status: number, error: string): Fallback[] {
  // llama.cpp reports a chat template's refusal as a 500.
  if (!REFUSALS.includes(status) && status !== 500) return [];
  const named = untried.filter(({ cue }) => cue.test(error));
  const alternatives = named.filter(({ change }) => change.startsWith('top_logprobs'));
  if (alternatives.length && ABOUT_ALTERNATIVES.test(error)) return alternatives;
  if (named.length || status === 403 || status === 500) return named;
  const words = new Set(error.split(/\W+/));
  const namesOther = Object.keys(request).some((field) => field !== 'model' && words.has(field));
  return namesOther || CLIENTS_OWN_FAULT.test(error) ? [] : untried.filter(({ needsCue }) => !needsCue);
}

export const describeFallbacks = (changes: string[]) =>
  `The server refused what Tokenloupe put in the request, so ${changes.join('; ')}.`;
