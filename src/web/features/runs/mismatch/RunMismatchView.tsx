import { count, integer } from '../../../../core/support/words';
import { ManualLink } from '../../../components/ManualLink';
import { useRunQuery } from '../../../data/run-query';
import { setParams } from '../../../data/url';
import { Button } from '../../../ui/controls';
import { EmptyState, ErrorNotice, ErrorState, Loading } from '../../../ui/feedback';
import { Scrolling } from '../../../ui/layout';
import { ChartStrip } from '../charts/StepCharts';
import type { RunViewProps } from '../view-props';
import { MISMATCH_CHARTS } from './charts';
import { Gaps } from './Gaps';
import { Verdicts } from './Verdicts';
import './run-mismatch.css';

export default function RunMismatchView(props: RunViewProps) {
  const { run, filter, matching } = props;
  const { data, error, refetch } = useRunQuery(run, [MISMATCH_CHARTS.question, filter], (source) =>
    source.mismatch(filter),
  );
  const failure = 'The mismatch could not be worked out';
  if (!data)
    return error ? <ErrorState title={failure} error={error} onRetry={refetch} /> : <Loading>Comparing…</Loading>;
  const isMeasured = run.indexed && !run.unmeasured;
  if (!data.rollouts && !isMeasured)
    return <Loading>No rollout measured so far has both sides' logprobs. Measuring the rest…</Loading>;
  if (!data.rollouts)
    return filter ? (
      <EmptyState
        title="Nothing to compare"
        actions={<Button onClick={() => setParams({ filter: undefined })}>Clear the filter</Button>}
      >
        No rollout that passes the filter has logprobs from both the sampler and the trainer.
      </EmptyState>
    ) : (
      <EmptyState title="Nothing to compare">
        No rollout has logprobs from both the sampler and the trainer, so whether they agree is unknown. Log the
        trainer's logprob of each sampled token beside the sampler's, as <code>trainer_logprobs</code>.{' '}
        <ManualLink to="formats.md#the-minimal-format">What to log</ManualLink>
      </EmptyState>
    );
  const listed = filter ? (matching ?? data.rollouts) : run.rollouts;
  return (
    <Scrolling label="Mismatch of the run" className="run-mismatch">
      {error && <ErrorNotice title={`${failure}, so this is the last answer`} error={error} onRetry={refetch} />}
      <section className="section">
        <Verdicts run={run} filter={filter} verdicts={data.verdicts} />
        {(listed > data.rollouts || !isMeasured) && (
          <p className="small muted" role="status">
            Compared {integer(data.rollouts)} of {count(listed, 'rollout')}.{' '}
            {isMeasured
              ? 'The rest have no token with a usable logprob from both sides.'
              : 'The run is still being measured.'}
          </p>
        )}
      </section>
      <ChartStrip {...props} charts={MISMATCH_CHARTS} />
      {!error && <Gaps run={run} filter={filter} rollouts={data.rollouts} isMeasured={isMeasured} />}
    </Scrolling>
  );
}
