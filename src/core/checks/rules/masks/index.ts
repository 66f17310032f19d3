import type { Rule } from '../../rule';
import { logprobCount } from './logprob-count';
import { maskCoversInput } from './mask-covers-input';
import { maskShifted } from './mask-shifted';
import { nothingTrained } from './nothing-trained';
import { paddingTrained } from './padding-trained';
import { partElsewhere } from './part-elsewhere';
import { recordInconsistent } from './record-inconsistent';
import { routingMisaligned } from './routing-misaligned';

export const MASK_RULES: Rule[] = [
  maskShifted,
  maskCoversInput,
  paddingTrained,
  nothingTrained,
  logprobCount,
  routingMisaligned,
  recordInconsistent,
  partElsewhere,
];
