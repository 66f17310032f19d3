import { comparedTurns } from '../../mismatch/turns';
import type { RuleInput } from '../../rule-input';

export const lacksLogprobs = ({ replies }: RuleInput) =>
  replies.some(({ node }) => node.values.logprobs?.some((value) => !Number.isNaN(value))) ? undefined : 'logprobs';

export const lacksTrainerLogprobs = (input: RuleInput) =>
  lacksLogprobs(input) ?? (comparedTurns(input.trace).length ? undefined : 'trainer logprobs');
