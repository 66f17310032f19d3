import { LOCAL_ORDER } from '../../core/engines/local';
import type { NEUTRAL } from '../../core/sampling/fields';
import { runSampler } from '../../core/sampling/sampler';
import { at } from '../../core/support/lists';

export type Settings = Record<keyof typeof NEUTRAL, number>;

export interface Scored {
  id: number;
  logprob: number;
  /** 1 for the likeliest. */
  rank: number;
}

const ID_BITS = 2 ** 24 - 1;

/** Logits in descending order. A widened float has spare low bits, so the id rides there through one native sort. */
export class Ranking {
  readonly logits: Float64Array;
  private readonly words: Uint32Array;
  private readonly logTotal: number;

  constructor(logits: Float32Array) {
    this.logits = new Float64Array(logits);
    this.words = new Uint32Array(this.logits.buffer);
    for (let id = 0; id < logits.length; id++) {
      if (!Number.isFinite(logits[id])) this.logits[id] = -1e30;
      this.words[2 * id] = ((this.words[2 * id] as number) & ~ID_BITS) | id;
    }
    const best = at(this.logits.sort().reverse(), 0);
    if (best < -1e29) throw new Error('The model gave no finite logit.');
    let total = 0;
    for (const logit of this.logits) total += Math.exp(logit - best);
    this.logTotal = best + Math.log(total);
  }

  idAt = (index: number) => at(this.words, 2 * index) & ID_BITS;

  scoreAt(index: number, logprob = at(this.logits, index) - this.logTotal): Scored {
    return { id: this.idAt(index), logprob: Math.fround(logprob), rank: index + 1 };
  }

  scoreOf(id: number): Scored {
    let index = 0;
    while (this.idAt(index) !== id) index++;
    return this.scoreAt(index);
  }

  top(length: number): Scored[] {
    return Array.from({ length: Math.min(length, this.logits.length) }, (_, index) => this.scoreAt(index));
  }
}

export interface Choosing {
  settings: Settings;
  bias: [id: number, bias: number][];
  alternatives: number;
  /** Report logprobs after the sampler, rather than the model's own. */
  processed: boolean;
}

export interface Chosen {
  own: Scored;
  top: Scored[];
  /** The ids that survived the filters. Empty where nothing was cut, or where they are too many to send. */
  survivors: number[];
}

const MOST_SURVIVORS = 4096;

/** As in vLLM, the repetition penalty counts the prompt and the other two do not. */
function adjusted(
  logits: Float32Array,
  { settings, bias }: Choosing,
  prompt: number[],
  sampled: number[],
): Float32Array {
  const { repetition_penalty: repeat, presence_penalty: presence, frequency_penalty: frequency } = settings;
  if (repeat === 1 && !presence && !frequency && !bias.length) return logits;
  const changed = logits.slice();
  const change = (id: number, by: (logit: number) => number) => {
    changed[id] = by(at(changed, id));
  };
  for (const [id, amount] of bias) change(id, (logit) => logit + amount);
  for (const id of new Set([...prompt, ...sampled]))
    change(id, (logit) => (logit > 0 ? logit / repeat : logit * repeat));
  for (const id of new Set(sampled)) change(id, (logit) => logit - presence);
  for (const id of sampled) change(id, (logit) => logit - frequency);
  return changed;
}

/** `draw` is uniform in [0, 1). */
export function chooseToken(
  logits: Float32Array,
  choosing: Choosing,
  prompt: number[],
  sampled: number[],
  draw: number,
): Chosen {
  const raw = new Ranking(logits);
  const changed = adjusted(logits, choosing, prompt, sampled);
  const ranking = changed === logits ? raw : new Ranking(changed);
  const { kept, probabilities } = runSampler(ranking.logits, choosing.settings, LOCAL_ORDER);
  let index = 0;
  for (let left = draw - at(probabilities, 0); left >= 0 && probabilities[index + 1]; )
    left -= at(probabilities, ++index);

  const survivors =
    kept < logits.length && kept <= MOST_SURVIVORS ? Array.from({ length: kept }, (_, each) => ranking.idAt(each)) : [];
  if (!choosing.processed)
    return { own: raw.scoreOf(ranking.idAt(index)), top: raw.top(choosing.alternatives), survivors };
  const after = (each: number) => ranking.scoreAt(each, Math.log(at(probabilities, each)));
  const top = Array.from({ length: Math.min(kept, choosing.alternatives) }, (_, each) => after(each));
  return { own: after(index), top: top.filter(({ logprob }) => logprob > -Infinity), survivors };
}
