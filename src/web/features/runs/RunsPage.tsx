import { useQuery } from '@tanstack/react-query';
import { FileUp, FolderOpen, Radio, Send } from 'lucide-react';
import { lazy, Suspense, useState } from 'react';
import { describeSkipped, type RunInfo, SORT_COLUMNS } from '../../../core/runs/run-source';
import { byteSize, count, integer } from '../../../core/support/words';
import { runCommand } from '../../components/commands/handlers';
import { tooltipOf } from '../../components/commands/table';
import { RolloutTable } from '../../components/rollouts/RolloutTable';
import { IndexProgress, RunName } from '../../components/rollouts/RunHeader';
import { hasServer } from '../../data/environment';
import { runsQuery, setRowOrder, useCurrentRun, useRowOrder } from '../../data/runs';
import { CopyButton } from '../../ui/clipboard';
import { Button, Checkbox } from '../../ui/controls';
import { EmptyState, ErrorState, Loading, Notice } from '../../ui/feedback';

const BatchReplayDialog = lazy(() => import('../../components/replay/BatchReplayDialog'));

export default function RunsPage() {
  const runs = useQuery(runsQuery);
  const run = useCurrentRun();
  const order = useRowOrder();
  const [replaying, setReplaying] = useState(false);
  if (!run)
    return runs.error ? (
      <ErrorState title="The runs could not be listed" error={runs.error} onRetry={runs.refetch} />
    ) : (
      <Loading>Opening…</Loading>
    );
  return (
    <div className="column">
      <div className="toolbar">
        <RunName run={run} />
        <span className="muted clip">
          {[count(run.rollouts, 'rollout'), count(run.groups, 'group'), byteSize(run.bytesTotal)].join(' · ')}
        </span>
        <IndexProgress run={run} />
        <span className="grow" />
        <Checkbox checked={order.grouped} onChange={(grouped) => setRowOrder({ ...order, grouped })}>
          By group
        </Checkbox>
        <Button icon={Send} disabled={!run.rollouts} onClick={() => setReplaying(true)}>
          Replay
        </Button>
        <Suspense>
          {replaying && (
            <BatchReplayDialog
              run={run.id}
              filter={order.filter}
              what={order.filter ? `the rollouts with ${order.filter}` : `all ${count(run.rollouts, 'rollout')}`}
              onClose={() => setReplaying(false)}
            />
          )}
        </Suspense>
        {hasServer && (
          <Button icon={Radio} onClick={() => runCommand('recordings')}>
            Recordings
          </Button>
        )}
        <Button icon={FileUp} title={tooltipOf('openFiles')} onClick={() => runCommand('openFiles')}>
          Open files
        </Button>
        <Button icon={FolderOpen} title={tooltipOf('openFolder')} onClick={() => runCommand('openFolder')}>
          Open folder
        </Button>
      </div>
      {run.example && (
        <Notice tone="info">
          {run.example.about} To open your own, drop its files here or run <code>tokenloupe &lt;path&gt;</code>.
        </Notice>
      )}
      {run.skippedCount > 0 && <SkippedRecords run={run} />}
      {run.rollouts > 0 && <RolloutTable key={run.id} run={run} columns={[...SORT_COLUMNS]} />}
      {run.indexed && !run.rollouts && (
        <EmptyState title="Nothing readable here">
          {run.skippedCount ? 'Each cause is listed above.' : 'No records were found.'} Drop a verifiers{' '}
          <code>traces.jsonl</code>, or the run folder that holds it.
        </EmptyState>
      )}
    </div>
  );
}

function SkippedRecords({ run: { skipped, skippedCount, rollouts } }: { run: RunInfo }) {
  const lines = skipped.map(describeSkipped);
  return (
    <Notice tone="warning" actions={<CopyButton label="Copy the list" text={() => lines.join('\n')} />}>
      <strong>{count(skippedCount, 'record')} skipped.</strong>{' '}
      {rollouts > 0 && `The other ${integer(rollouts)} loaded.`}
      <ul className="mono">
        {[...new Set(lines)].map((line) => (
          <li key={line}>{line}</li>
        ))}
        {skippedCount > lines.length && <li>and {integer(skippedCount - lines.length)} more</li>}
      </ul>
    </Notice>
  );
}
