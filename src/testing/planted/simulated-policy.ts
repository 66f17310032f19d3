import { readdirSync, readFileSync } from 'node:fs';
import { projectPath } from '../fixtures';

const CAPTURES = projectPath('src/testing/fixtures/captures');
const TAIL_TOKENS = 12;

/** Each list of alternatives in the captured replies, with the mass that it leaves out spread over a falling tail. */
function readDistributions() {
  const distinct = new Map();
  const collect = (key, listed) => {
    if (key !== 'top_logprobs' || !Array.isArray(listed) || listed.length < 2) return listed;
    const head = listed.map(({ logprob }) => logprob);
    const rest = Math.max(1e-9, 1 - head.reduce((total, logprob) => total + Math.exp(logprob), 0));
    const tail = Array.from({ length: TAIL_TOKENS }, (_, rank) => Math.log(rest * 0.25 * 0.75 ** rank));
    distinct.set(head.join(), [...head, ...tail]);
    return listed;
  };
  const names = readdirSync(CAPTURES, { recursive: true }).filter((name) => /llama.*\.response\./.test(name));
  for (const name of names.sort())
    for (const line of readFileSync(`${CAPTURES}/${name}`, 'utf8').split('\n'))
      if (line.includes('"top_logprobs":[')) JSON.parse(line.replace(/^data: /, ''), collect);
  return [...distinct.values()];
}

export const DISTRIBUTIONS = readDistributions();

/** The spread of the error on each logit. bf16 keeps logits of 16 to 32 in steps of 0.125, which gives about this. */
export const BF16_NOISE = 0.04;

function logSoftmax(logits, temperature) {
  const total = Math.log(logits.reduce((mass, logit) => mass + Math.exp(logit / temperature), 0));
  return logits.map((logit) => logit / temperature - total);
}

function keepTop(logprobs, topP) {
  let mass = 0;
  const floor = logprobs
    .toSorted((a, b) => b - a)
    .find((logprob) => {
      mass += Math.exp(logprob);
      return mass >= topP;
    });
  return logSoftmax(
    logprobs.map((logprob) => (logprob >= floor ? logprob : -Infinity)),
    1,
  );
}

const rounded = (logprob) => Math.round(logprob * 1e4) / 1e4 + 0;

/**
 * Draws tokens from a real model's distributions and scores them on both sides. `drift` is the spread of the change
 * in each logit between the two. `raw` names a side that reports logprobs before temperature. Only the sampler applies
 * `topP`, and it reports its values `shift` tokens late.
 */
export function simulateTurn(next, length, { temperature = 1, topP = 1, drift = BF16_NOISE, raw, shift = 0 } = {}) {
  const normal = () => Math.sqrt(-2 * Math.log(1 - next())) * Math.cos(2 * Math.PI * next());
  const [sampler, trainer] = [new Float64Array(length), new Float64Array(length)];
  for (let i = 0; i < length; i++) {
    const logits = DISTRIBUTIONS[Math.floor(next() * DISTRIBUTIONS.length)];
    const scaled = logSoftmax(logits, temperature);
    const drawnFrom = topP < 1 ? keepTop(scaled, topP) : scaled;
    let left = next();
    const drawn = Math.max(
      0,
      drawnFrom.findIndex((logprob) => {
        left -= Math.exp(logprob);
        return left < 0;
      }),
    );
    const moved = logits.map((logit) => logit + drift * normal());
    sampler[i + shift] = rounded((raw === 'sampler' ? logSoftmax(logits, 1) : drawnFrom)[drawn]);
    trainer[i] = rounded(logSoftmax(moved, raw === 'trainer' ? 1 : temperature)[drawn]);
  }
  return { sampler, trainer, temperature, topP, truncates: topP < 1 };
}
