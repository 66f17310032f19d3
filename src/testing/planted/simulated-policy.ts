/**
 * Quantiles of the top logit's lead over the next. They are fitted to the logprobs of a real Qwen3 agent run, in which
 * half of the tokens are certain to 4 decimals and the mean is −0.2.
 */
const LEADS = [0, 0.7, 2.2, 4.2, 6.8, 10.3, 12.5, 15, 17, 19, 22];
const RIVALS = 11;

function drawLogits(next) {
  const place = next() * (LEADS.length - 1);
  const below = Math.floor(place);
  const lead = LEADS[below] + (place - below) * (LEADS[below + 1] - LEADS[below]);
  const fall = 0.4 + 2.5 * next();
  return [0, ...Array.from({ length: RIVALS }, (_, rank) => -lead - fall * rank)];
}

/** The spread of the error on each logit. bf16 keeps logits of 16 to 32 in steps of 0.125, which gives about this. */
const BF16_NOISE = 0.04;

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
 * Draws tokens and scores them on both sides. `drift` is the spread of the change
 * in each logit between the two. `raw` names a side that reports logprobs before temperature. Only the sampler applies
 * `topP`, and it reports its values `shift` tokens late.
 */
export function simulateTurn(next, length, { temperature = 1, topP = 1, drift = BF16_NOISE, raw, shift = 0 } = {}) {
  const normal = () => Math.sqrt(-2 * Math.log(1 - next())) * Math.cos(2 * Math.PI * next());
  const [sampler, trainer] = [new Float64Array(length), new Float64Array(length)];
  for (let i = 0; i < length; i++) {
    const logits = drawLogits(next);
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
