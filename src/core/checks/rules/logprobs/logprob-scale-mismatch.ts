import { signed } from '../../../support/words';
import { LIMITS } from '../../mismatch/limits';
import { worstOf } from '../../mismatch/tally';
import { comparedTurns } from '../../mismatch/turns';
import { defineRule } from '../../rule';
import { findingForAll } from './diagnosed';
import { lacksTrainerLogprobs } from './inputs';

const id = 'logprob-scale-mismatch';

export const logprobScaleMismatch = defineRule({
  id,
  title: 'Trainer and sampler score different distributions',
  severity: 'error',
  when: 'The [diagnosis](doctor.md) finds a temperature, top-p, top-k or min-p applied on one side only (causes `temperature` and `truncation`), or their pattern where the recorded settings exclude them (`unknown`). A small effect is a warning. It is information if both sides agree but ignore a recorded top-p.',
  why: 'Every ratio is biased the same way, so the update is biased too. More data does not average that out.',
  fix: "Take both sides' logprobs from one distribution: the same temperature, and the same top-p, top-k and min-p or none.",
  thresholds: LIMITS[id],
  lacks: lacksTrainerLogprobs,
  check: () => [],
  checkStep: (step) => findingForAll(id, step),
  locate(trace) {
    const { node, offset, sampler, trainer } = worstOf(comparedTurns(trace));
    const message = `This rollout's largest difference, trainer minus sampler, is ${signed(trainer - sampler, 3)}.`;
    return Math.abs(trainer - sampler) > 0.001 ? { node, offset, message } : undefined;
  },
});
