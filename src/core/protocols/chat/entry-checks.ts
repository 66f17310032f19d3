import { asNumber, type JsonObject } from '../../support/json';
import { count } from '../../support/words';
import type { FaultLog } from '../faults';
import type { LogprobEntry } from './logprob-entries';

const hasReplacement = (bytes: Uint8Array) =>
  bytes.some((byte, i) => byte === 0xef && bytes[i + 1] === 0xbf && bytes[i + 2] === 0xbd);

const listing = (entry: LogprobEntry) => entry.alternatives?.map(({ text, logprob }) => `${text}${logprob}`).join();

/** Checks the logprob entries of one chunk. `text` is what that chunk, or the whole message, says. */
export function checkEntries(entries: LogprobEntry[], text: string, request: JsonObject, faults: FaultLog): void {
  const asked = asNumber(request.top_logprobs) ?? 0;
  for (const { bytes, label, alternatives } of entries) {
    if (bytes && hasReplacement(bytes) && !text.includes('\ufffd')) {
      faults.add('token-bytes-lossy', "A token's bytes are those of U+FFFD, not its own. Only its id is exact.");
    }
    if (/^[ĠĊ▁]/.test(label) && !text.includes(label)) {
      faults.add('token-text-garbled', `The token "${label}" is in the tokenizer's internal spelling.`);
    }
    // After the sampler, few candidates may be left, and that is no fault.
    if (alternatives && alternatives.length < asked && !request.post_sampling_probs) {
      faults.add(
        'alternatives-collapsed',
        `A token has ${count(alternatives.length, 'alternative')} of the ${asked} asked for.`,
      );
    }
  }
  const [first] = entries;
  if (first && entries.length > 1 && (first.alternatives?.length ?? 0) > 1) {
    const same = listing(first);
    if (entries.every((entry) => listing(entry) === same)) {
      faults.add('top-logprobs-repeated', `All ${entries.length} tokens of this chunk have the same alternatives.`);
    }
  }
}
