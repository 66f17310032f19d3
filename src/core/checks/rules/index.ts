import type { Rule } from '../rule';
import { GROUP_RULES } from './groups';
import { LOGPROB_RULES } from './logprobs';
import { MASK_RULES } from './masks';
import { OUTPUT_RULES } from './output';
import { PREFIX_RULES } from './prefix';
import { STREAM_RULES } from './streams';
import { TOOL_RULES } from './tools';
import { TURN_RULES } from './turns';

/** In the order they run: what spoils a node's data comes before what would only be misled by it. */
export const RULE_FAMILIES: [title: string, rules: Rule[]][] = [
  ['Streams', STREAM_RULES],
  ['Masks', MASK_RULES],
  ['Logprobs', LOGPROB_RULES],
  ['Turns', TURN_RULES],
  ['Sampling and output', OUTPUT_RULES],
  ['Tools', TOOL_RULES],
  ['Prefix and template', PREFIX_RULES],
  ['Groups', GROUP_RULES],
];

export const RULES = RULE_FAMILIES.flatMap(([, rules]) => rules);
