import { decodeTokenIds } from '../../support/decode';
import { asArray, asNumber, asObject, asString, canonicalJson, dig, type JsonObject } from '../../support/json';
import type { LogprobEntry } from '../chat/logprob-entries';
import { type Output, tokenRouteProtocol } from '../token-route';

/** Each is `[logprob, id, text]`. `from` skips those that an earlier frame had. */
export function readGenerateEntries(result: unknown, side: 'input' | 'output', from = 0): LogprobEntry[] {
  const read = (entry: unknown) => ({
    tokenId: asNumber(dig(entry, 1)),
    text: asString(dig(entry, 2)) ?? '',
    logprob: asNumber(dig(entry, 0)) ?? Number.NaN,
  });
  return asArray(dig(result, 'meta_info', `${side}_token_logprobs`))
    .slice(from)
    .map((entry, row) => {
      const { tokenId, text, logprob } = read(entry);
      const listed = dig(result, 'meta_info', `${side}_top_logprobs`, from + row);
      return { tokenId, label: text, logprob, alternatives: Array.isArray(listed) ? listed.map(read) : undefined };
    });
}

interface Received {
  text: string;
  tokens: number;
}

/** A frame repeats all that came before it, unless the server was launched otherwise. SMG repeats only the text. */
function readOutput(result: unknown, index: number, received: Received): Output {
  const meta = (...path: string[]) => dig(result, 'meta_info', ...path);
  const completionTokens = asNumber(meta('completion_tokens'));
  const repeatedIn = (list: unknown) => (asArray(list).length >= (completionTokens ?? 0) ? received.tokens : 0);
  const entries = readGenerateEntries(result, 'output', repeatedIn(meta('output_token_logprobs')));
  const listed = dig(result, 'output_ids');
  const ids = entries.length ? entries.map(({ tokenId }) => tokenId) : asArray(listed).slice(repeatedIn(listed));
  const said = asString(dig(result, 'text')) ?? '';
  const text = repeatedIn(listed) || said.startsWith(received.text) ? said.slice(received.text.length) : said;
  received.text += text;
  received.tokens += ids.length;
  const matched = meta('finish_reason', 'matched');
  return {
    index,
    text,
    ids: ids.length || listed ? decodeTokenIds(ids, 'output_ids') : undefined,
    entries,
    finishReason: asString(meta('finish_reason', 'type') ?? meta('finish_reason')),
    matchedStop: asString(matched) ?? asNumber(matched),
    versionsIn: meta(),
    usage: {
      promptTokens: asNumber(meta('prompt_tokens')),
      completionTokens,
      cachedTokens: asNumber(meta('cached_tokens')),
    },
  };
}

/** A batch may give each prompt its own values. Then only those that all have in common are the call's. */
function sharedSampling(wire: unknown): JsonObject {
  const [first, ...others] = [wire].flat();
  const isShared = ([name, value]: [string, unknown]) =>
    others.every((other) => canonicalJson(asObject(other)?.[name]) === canonicalJson(value));
  return Object.fromEntries(Object.entries(asObject(first) ?? {}).filter(isShared));
}

/** SGLang's own route, which SMG mirrors. A batch, and any answer of SMG's, is an array of results. */
export const generate = tokenRouteProtocol({
  id: 'generate',
  label: 'SGLang /generate',
  path: '/generate',
  lengthFields: ['max_new_tokens'],
  idsAdvice: 'Send the prompt as "input_ids", with "return_logprob": true.',
  recognisesRequest: (request) =>
    request.sampling_params !== undefined && (request.input_ids ?? request.text) !== undefined,
  recognisesResponse: (json) => Boolean(dig(json, 'meta_info') ?? dig(json, 0, 'meta_info')),
  promptOf: (request) => request.input_ids ?? request.text,
  readSampling: (request) => sharedSampling(request.sampling_params),
  frameReader() {
    const received = new Map<number, Received>();
    return (json) => ({
      outputs: [json].flat().flatMap((result, position) => {
        const index = asNumber(dig(result, 'index')) ?? position;
        const before = received.get(index) ?? { text: '', tokens: 0 };
        received.set(index, before);
        return dig(result, 'meta_info') ? readOutput(result, index, before) : [];
      }),
    });
  },
});
