import type { Rule } from '../../rule';

export const LOGPROB_RULES: Rule[] = [];
