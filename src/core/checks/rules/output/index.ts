import type { Rule } from '../../rule';
import { gibberish } from './gibberish';
import { ranPastStop } from './ran-past-stop';
import { repetitionLoop } from './repetition-loop';
import { samplingDefaultApplied } from './sampling-default-applied';
import { specialTokenText } from './special-token-text';
import { thinkingFlagIgnored } from './thinking-flag-ignored';
import { tokenOutOfVocab } from './token-out-of-vocab';
import { truncationHidden } from './truncation-hidden';

/** A loop or gibberish is what makes a reply run long, so those come before the truncation that would hide them. */
export const OUTPUT_RULES: Rule[] = [
  samplingDefaultApplied,
  thinkingFlagIgnored,
  tokenOutOfVocab,
  ranPastStop,
  repetitionLoop,
  gibberish,
  truncationHidden,
  specialTokenText,
];
