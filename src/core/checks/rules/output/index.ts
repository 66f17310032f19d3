import type { Rule } from '../../rule';

export const OUTPUT_RULES: Rule[] = [];
