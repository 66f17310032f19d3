import type { Rule } from '../../rule';
import { logprobInvalid } from './logprob-invalid';
import { logprobPlaceholder } from './logprob-placeholder';
import { logprobScaleMismatch } from './logprob-scale-mismatch';
import { logprobWrongToken } from './logprob-wrong-token';
import { trainerSamplerGap } from './trainer-sampler-gap';

export const LOGPROB_RULES: Rule[] = [
  logprobInvalid,
  logprobWrongToken,
  logprobPlaceholder,
  logprobScaleMismatch,
  trainerSamplerGap,
];
