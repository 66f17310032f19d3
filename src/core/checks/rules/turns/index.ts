import type { Rule } from '../../rule';
import { turnBoundaryMalformed } from './turn-boundary-malformed';

export const TURN_RULES: Rule[] = [turnBoundaryMalformed];
