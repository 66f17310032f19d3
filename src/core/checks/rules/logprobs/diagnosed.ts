import { at, sum } from '../../../support/lists';
import { decimal } from '../../../support/words';
import type { Member } from '../../mismatch/diagnose';
import type { StepFacts, StepFinding } from '../../rule';

const trainedIn = ({ trained, mismatch }: Member) => Math.min(trained, mismatch.tokens);

function* diagnosedUnder(rule: string, { diagnoses }: StepFacts) {
  for (const { diagnosis, members } of diagnoses) {
    if (diagnosis.rule !== rule) continue;
    const { cause, severity, headline, evidence } = diagnosis;
    // The only healthy verdict with a finding is the note about a cut.
    const finding = { cause: cause === 'noise' ? 'truncation' : cause, severity, message: `${headline} ${evidence}` };
    yield { finding, members } as { finding: Pick<StepFinding, 'cause' | 'severity' | 'message'>; members: Member[] };
  }
}

/** One finding for each rollout that shares a cause, at its worst token. */
export function* findingForEach(rule: string, step: StepFacts): Generator<StepFinding> {
  for (const { finding, members } of diagnosedUnder(rule, step))
    for (const member of members) {
      const { node, offset, sampler, trainer, far, samplerFilled, trainerFilled } = member.mismatch;
      const affected =
        finding.cause === 'outliers' ? far : finding.cause === 'placeholder' ? samplerFilled + trainerFilled : Infinity;
      yield {
        ...finding,
        trace: member.id,
        node,
        offset,
        tokens: Math.min(trainedIn(member), affected),
        message: `${finding.message} This rollout's worst token has ${decimal(sampler)} from the sampler and ${decimal(trainer)} from the trainer.`,
      };
    }
}

/** One finding for all the rollouts that share a cause, listed under the longest. */
export function* findingForAll(rule: string, step: StepFacts): Generator<StepFinding> {
  for (const { finding, members } of diagnosedUnder(rule, step)) {
    const ids = members.toSorted((a, b) => b.mismatch.tokens - a.mismatch.tokens).map(({ id }) => id);
    yield { ...finding, trace: at(ids, 0), also: ids.slice(1), tokens: sum(members, trainedIn) };
  }
}
