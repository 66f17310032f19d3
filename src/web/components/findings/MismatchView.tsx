import { CAUSE_NAMES, CAUSES } from '../../../core/checks/mismatch/causes';
import { comparedTurns } from '../../../core/checks/mismatch/turns';
import type { Checking } from '../../data/findings';
import { EmptyState, ErrorState, Loading } from '../../ui/feedback';
import { Scrolling, Section } from '../../ui/layout';
import { ManualLink } from '../ManualLink';
import { DeltaPlot } from '../plots/DeltaPlot';
import type { TraceViewProps } from '../trace/view-props';
import { ScatterPlot, ShiftPlot } from './MismatchPlots';
import './mismatch.css';

export default function MismatchView({ report, error, retry, ...view }: TraceViewProps & Checking) {
  const turns = comparedTurns(view.trace);
  if (!turns.length)
    return (
      <EmptyState title="Nothing to compare">
        No sampled token of this rollout has a logprob from both the sampler and the trainer.{' '}
        <ManualLink to="guides/mismatch.md">How to chase a mismatch</ManualLink>
      </EmptyState>
    );
  const diagnosis = report?.mismatch;
  if (!diagnosis && error)
    return <ErrorState title="This rollout could not be checked" error={error} onRetry={retry} />;
  if (!diagnosis) return <Loading>Checking…</Loading>;
  const { headline, evidence, fix, causes, rollouts, step } = diagnosis;
  return (
    <Scrolling label="Trainer and sampler mismatch" className="mismatch">
      <div className="section">
        <p className="mismatch-verdict">{headline}</p>
        {fix && (
          <p>
            {evidence} {fix}
          </p>
        )}
        {rollouts > 1 && (
          <p className="small muted">
            The figures pool the rollouts{step !== undefined && ` of step ${step}`} that share this one's settings and
            verdict. The plots show this rollout alone.
          </p>
        )}
      </div>
      <div className="mismatch-plots">
        <Section title="Error against shift">
          <ShiftPlot turns={turns} />
        </Section>
        <Section title="Trainer against sampler">
          <ScatterPlot turns={turns} diagnosis={diagnosis} />
        </Section>
      </div>
      <Section title="Every cause">
        <table className="table" aria-label="Causes">
          <tbody>
            {CAUSES.map((cause) => (
              <tr key={cause} data-status={causes[cause].status}>
                <th scope="row">{CAUSE_NAMES[cause]}</th>
                <td>{causes[cause].status}</td>
                <td>{causes[cause].evidence}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </Section>
      <DeltaPlot {...view} column="trainerLogprobs" />
    </Scrolling>
  );
}
