import type { Rule } from '../../rule';
import { advantageInconsistent } from './advantage-inconsistent';
import { groupDuplicates } from './group-duplicates';
import { rewardNotFinite } from './reward-not-finite';
import { zeroAdvantage } from './zero-advantage';

export const GROUP_RULES: Rule[] = [rewardNotFinite, zeroAdvantage, groupDuplicates, advantageInconsistent];
