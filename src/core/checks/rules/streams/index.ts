import type { Rule } from '../../rule';

export const STREAM_RULES: Rule[] = [];
