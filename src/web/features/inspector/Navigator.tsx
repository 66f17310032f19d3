import { ListFilter, X } from 'lucide-react';
import { urlOf } from '../../../core/links/url-schema';
import { countUnfinished, type RunInfo, summariseSkipped } from '../../../core/runs/run-source';
import { count, integer } from '../../../core/support/words';
import { Link } from '../../components/Link';
import { NARROW_COLUMNS } from '../../components/rollouts/columns';
import { RolloutTable } from '../../components/rollouts/RolloutTable';
import { IndexProgress, PlantedFaultsLink, RunName } from '../../components/rollouts/RunHeader';
import { useMatching } from '../../data/rows';
import { setParams, useParam } from '../../data/url';
import { IconButton } from '../../ui/controls';

/** The run's rollouts, beside the one that is open. */
export function Navigator({ run, traceId }: { run: RunInfo; traceId: string }) {
  const filter = useParam('filter');
  const skipped = run.skippedCount - countUnfinished(run);
  return (
    <>
      <div className="toolbar" style={{ minHeight: 29 }}>
        <RunName run={run} />
        <span className="grow" />
        <span className="muted" title={count(run.rollouts, 'rollout')}>
          {integer(run.rollouts)}
        </span>
      </div>
      {filter && <ActiveFilter run={run} filter={filter} />}
      {(!run.indexed || skipped > 0) && (
        <div className="toolbar">
          <IndexProgress run={run} />
          {skipped > 0 && (
            <Link to={urlOf('runs', { run: run.id })}>{summariseSkipped({ ...run, skippedCount: skipped })}</Link>
          )}
        </div>
      )}
      <RolloutTable key={run.id} run={run} columns={NARROW_COLUMNS} openId={traceId} />
      <PlantedFaultsLink run={run} className="navigator-foot" />
    </>
  );
}

function ActiveFilter({ run, filter }: { run: RunInfo; filter: string }) {
  const { data: matching, error } = useMatching(run);
  return (
    <div className="toolbar active-filter">
      <ListFilter className="muted" aria-hidden />
      <code className={error ? 'grow clip tone-error' : 'grow clip'} title={error?.message ?? filter}>
        {filter}
      </code>
      {matching !== undefined && !error && <span className="muted">{integer(matching)}</span>}
      <IconButton icon={X} label="Clear the filter" onClick={() => setParams({ filter: undefined })} />
    </div>
  );
}
