import type { Rule } from '../../rule';
import { advantageInconsistent } from './advantage-inconsistent';
import { groupDuplicates } from './group-duplicates';
import { zeroAdvantage } from './zero-advantage';

export const GROUP_RULES: Rule[] = [zeroAdvantage, groupDuplicates, advantageInconsistent];
