import { comparedTurns } from '../../mismatch/turns';
import type { Subject } from '../../subject';

export const lacksLogprobs = ({ replies }: Subject) =>
  replies.some(({ node }) => node.values.logprobs?.some((value) => !Number.isNaN(value))) ? undefined : 'logprobs';

export const soundTurns = ({ trace, isSound }: Subject) => comparedTurns(trace).filter(({ id }) => isSound(id));
