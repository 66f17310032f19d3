import type { Rule } from '../../rule';

export const MASK_RULES: Rule[] = [];
