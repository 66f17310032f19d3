import { defineRule } from '../../rule';
import { describeProblem } from './problems';

export const partElsewhere = defineRule({
  id: 'part-elsewhere',
  title: 'Part of the rollout is kept elsewhere',
  severity: 'info',
  when: "A record links to a sub-agent's file, a continuation, or earlier turns that the server holds.",
  why: 'Nothing is wrong with the record, but that part is not shown or checked with it.',
  fix: 'To see that part, open the file that is named, or record the conversation from its first call.',
  check: ({ trace }) =>
    trace.problems.flatMap((problem) => (problem.isLink ? { message: describeProblem(problem), tokens: 0 } : [])),
});
