import { useMemo } from 'react';
import { CAUSES, type Cause, diagnose } from '../../../core/checks/mismatch/diagnose';
import { comparedTurns } from '../../../core/checks/mismatch/turns';
import { EmptyState } from '../../ui/feedback';
import { Scrolling, Section } from '../../ui/layout';
import { DeltaPlot } from '../plots/DeltaPlot';
import type { TraceViewProps } from '../trace/view-props';
import { ScatterPlot, ShiftPlot } from './MismatchPlots';
import './mismatch.css';

const CAUSE_NAMES: Record<Cause, string> = {
  shift: 'Shifted arrays',
  temperature: 'Before temperature',
  truncation: 'One-sided top-p',
  stale: 'Stale weights',
};

export default function MismatchView(view: TraceViewProps) {
  const { trace } = view;
  const turns = comparedTurns(trace);
  const staleness = trace.metrics.staleness ?? undefined;
  const diagnosis = useMemo(() => diagnose(turns, staleness), [turns, staleness]);
  if (!turns.length)
    return (
      <EmptyState title="Nothing to compare">
        No sampled token of this rollout has a logprob from both the sampler and the trainer.
      </EmptyState>
    );
  const { headline, fix, causes } = diagnosis;
  return (
    <Scrolling label="Trainer and sampler mismatch" className="mismatch">
      <div className="section">
        <p className="mismatch-verdict">{headline}</p>
        {fix && <p>{fix}</p>}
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
      </div>
      <div className="mismatch-plots">
        <Section title="Error against shift">
          <ShiftPlot turns={diagnosis.shift?.turns ?? turns} />
        </Section>
        <Section title="Trainer against sampler">
          <ScatterPlot turns={turns} diagnosis={diagnosis} />
        </Section>
      </div>
      <DeltaPlot {...view} column="trainerLogprobs" />
    </Scrolling>
  );
}
