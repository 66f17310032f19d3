import type { Rule } from '../../rule';

export const PREFIX_RULES: Rule[] = [];
