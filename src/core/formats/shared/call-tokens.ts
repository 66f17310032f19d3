import { isDeferred } from '../../support/column';
import { decodeNumbers, decodeTokenIds } from '../../support/decode';
import type { Turn } from '../../trace/turn';
import { type Fields, ofLength } from './fields';

/** Reads the prompt ids, completion ids and logprobs of one call, given the keys under which a format keeps them. */
export function readCallTokens(
  fields: Fields,
  keys: { prompt: string; completion: string; logprobs: string },
): Pick<Turn, 'prompt' | 'completion'> {
  if (isDeferred(fields.wire[keys.prompt]) || isDeferred(fields.wire[keys.completion])) return {};
  const ids = fields.optional(keys.completion, decodeTokenIds);
  if (!ids) {
    // A prompt without its completion would claim that the reply had no tokens.
    for (const key of [keys.prompt, keys.logprobs].filter((each) => fields.wire[each] != null)) {
      fields.problems.add(fields.pathOf(key), `is left out, since there is no usable ${keys.completion}.`);
    }
    return {};
  }
  const promptIds = fields.optional(keys.prompt, decodeTokenIds);
  const logprobs = fields.optional(keys.logprobs, ofLength(decodeNumbers, ids.length, 'completion token'));
  return { prompt: promptIds?.length ? { ids: promptIds } : undefined, completion: { ids, logprobs } };
}
