import type { Rule } from '../../rule';

export const GROUP_RULES: Rule[] = [];
