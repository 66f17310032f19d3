import { at } from '../../../support/lists';
import { count, decimal } from '../../../support/words';
import { measureGap, worstOf } from '../../mismatch/gap';
import { ENOUGH_TRIES, temperatureShape, truncationShape } from '../../mismatch/shapes';
import { comparedTurns, type Pairs } from '../../mismatch/turns';
import { defineRule, type Thresholds } from '../../rule';
import { lacksLogprobs, soundTurns } from './inputs';

const THRESHOLDS = {
  kl: {
    value: 0.01,
    about:
      'The mismatch KL that a turn must exceed. Simulated, no turn with bf16 noise reached it (0 of 20,000), and weights moved to a KL of 0.055 did in 86% of turns of 24 tokens and over 99% of 100.',
  },
  timesMedian: {
    value: 10,
    about:
      "How many times the run's median at the same staleness it must also exceed. In a simulated run that is stale throughout (KL 0.009), this cuts false alarms from a third of turns to 0.04% at 24 tokens and 0 of 2,000 at 100.",
  },
  klAlone: {
    value: 0.05,
    about:
      'The KL it must exceed in a run too small to have a median. Simulated on turns of 100 tokens, a true KL of 0.009 passed it in 0 of 2,000, 0.055 in half, and 0.2 in over 99%.',
  },
  turnTokens: { value: 16, about: 'The shortest turn whose KL is judged. One token can decide that of a shorter one.' },
  tokenGap: {
    value: 5,
    about:
      'The difference, in nats, at which one token is a finding by itself. Simulated, none of a million healthy or stale tokens reached it, and 0.5% did at a KL of 0.2.',
  },
};

/** Whether a turn's KL is a finding, given the median KL of the run's rollouts at the same staleness. */
export function standsOut(gap: number, runMedian: number | undefined, thresholds: Thresholds): boolean {
  const limit = (name: keyof typeof THRESHOLDS) => thresholds[name] ?? THRESHOLDS[name].value;
  return gap > Math.max(limit('kl'), runMedian === undefined ? limit('klAlone') : limit('timesMedian') * runMedian);
}

/** A hint is enough, since the step's pooled tokens decide whether there is a scale mismatch. */
const HINT = 1.7;

function scaleFaultIn(turns: Pairs[]): 'temperature' | 'truncation' | undefined {
  const temperature = temperatureShape(
    turns.filter((turn) => turn.temperature),
    ENOUGH_TRIES,
  );
  if (temperature?.rawSide && temperature.strength >= HINT) return 'temperature';
  const wasCut = turns.some(({ truncates }) => truncates);
  return truncationShape(measureGap(turns), wasCut).strength >= (wasCut ? HINT : 2 * HINT) ? 'truncation' : undefined;
}

export const trainerSamplerGap = defineRule({
  id: 'trainer-sampler-gap',
  title: 'Trainer and sampler disagree',
  severity: 'warning',
  when: "A turn's mismatch KL stands out from its run's, or the two sides differ hugely on one token. Greedy turns pass, and so do turns that a shift or a scale mismatch explains.",
  why: 'The rollout came from a different policy than the one being trained. Its tokens are clipped, or they add variance.',
  fix: 'Check the weight sync and the lag, then precision, quantisation and expert routing.',
  thresholds: THRESHOLDS,
  lacks: (input) => lacksLogprobs(input) ?? (comparedTurns(input.trace).length ? undefined : 'trainer logprobs'),
  *check(input, thresholds) {
    const turns = soundTurns(input).filter(({ greedy }) => !greedy);
    const apart = turns.flatMap((turn) => {
      const { index, delta } = worstOf(turn);
      const isOutlier = Math.abs(delta) > thresholds.tokenGap;
      const { kl, tokens } = measureGap([turn]);
      const isWide = kl > thresholds.kl && tokens >= thresholds.turnTokens;
      return isOutlier || isWide ? { turn, index, isOutlier, kl, tokens } : [];
    });
    const scaleFault = apart.length ? scaleFaultIn(turns) : undefined;
    if (scaleFault === 'temperature') return;
    for (const { turn, index, isOutlier, kl, tokens } of apart) {
      if (scaleFault === 'truncation' && !isOutlier) continue;
      const offset = at(turn.offsets, index);
      yield {
        node: turn.id,
        offset,
        gap: isOutlier ? undefined : kl,
        tokens: input.trained(turn.id),
        message: `The mismatch KL is ${decimal(kl)} over this turn's ${count(tokens, 'token')}. The worst is ${input.quote(turn.node, offset)}, with ${decimal(turn.sampler[index])} from the sampler and ${decimal(turn.trainer[index])} from the trainer.`,
      };
    }
  },
});
