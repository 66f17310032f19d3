import type { Rule } from '../../rule';
import { bosCount } from './bos-count';
import { eosCount } from './eos-count';
import { imagePlaceholderCount } from './image-placeholder-count';
import { prefixBreak } from './prefix-break';
import { promptAltered } from './prompt-altered';
import { promptHeadChanged } from './prompt-head-changed';
import { reasoningStripped } from './reasoning-stripped';
import { retokenizationDrift } from './retokenization-drift';
import { toolCallRewritten } from './tool-call-rewritten';

export const PREFIX_RULES: Rule[] = [
  retokenizationDrift,
  reasoningStripped,
  toolCallRewritten,
  promptHeadChanged,
  prefixBreak,
  promptAltered,
  bosCount,
  eosCount,
  imagePlaceholderCount,
];
