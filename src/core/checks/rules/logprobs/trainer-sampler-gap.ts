import { LIMITS } from '../../mismatch/limits';
import { defineRule } from '../../rule';
import { findingForEach } from './diagnosed';
import { lacksTrainerLogprobs } from './inputs';

const id = 'trainer-sampler-gap';

export const trainerSamplerGap = defineRule({
  id,
  title: 'Trainer and sampler disagree',
  severity: 'warning',
  when: 'The [diagnosis](doctor.md) finds a gap beyond precision noise that lies in a few tokens (cause `outliers`), is spread as moved weights spread it (`stale-weights`), or fits no cause (`unknown`). Its severity follows the KL.',
  why: 'The trainer does not give these tokens the probability they were sampled with. They are clipped, or they add variance.',
  fix: 'For outliers, look at the tokens. Otherwise check the weight sync and the lag, then quantisation and expert routing.',
  thresholds: LIMITS[id],
  lacks: lacksTrainerLogprobs,
  check: () => [],
  checkStep: (step) => findingForEach(id, step),
});
