import './runs.css';
import { useQuery } from '@tanstack/react-query';
import { FileUp, FolderOpen, Radio } from 'lucide-react';
import { type ReactNode, useRef, useState } from 'react';
import { urlOf } from '../../../core/links/url-schema';
import { TRAINED_EXAMPLE } from '../../../core/runs/examples';
import { describeIgnored } from '../../../core/runs/ignored-keys';
import { countUnfinished, type RunInfo } from '../../../core/runs/run-source';
import { byteSize, count, integer } from '../../../core/support/words';
import { runCommand } from '../../components/commands/handlers';
import { tooltipOf } from '../../components/commands/table';
import { Link } from '../../components/Link';
import { ManualLink } from '../../components/ManualLink';
import { ExampleLine } from '../../components/rollouts/ExampleLine';
import { IndexProgress, PlantedFaultsLink, RunName } from '../../components/rollouts/RunHeader';
import { hasServer } from '../../data/environment';
import { useMatching } from '../../data/rows';
import { runsQuery, useCurrentRun, useRowOrder } from '../../data/runs';
import { setParams, useParam } from '../../data/url';
import { Button, LinkButton, Select } from '../../ui/controls';
import { Contained, EmptyState, ErrorNotice, ErrorState, Loading, Notice } from '../../ui/feedback';
import { Tabs } from '../../ui/Tabs';
import { StepCharts } from './charts/StepCharts';
import { FilterBar } from './FilterBar';
import { SearchBox } from './SearchView';
import { SkippedRecords } from './SkippedRecords';
import type { RunViewProps } from './view-props';
import { useRunViews } from './views';

export default function RunsPage() {
  const { data: runs = [], error, refetch } = useQuery(runsQuery);
  const run = useCurrentRun();
  const otherId = useParam('against');
  // A run is empty for a moment when its file is replaced, and the table must outlast that to keep its place.
  const hadRows = useRef(new Set<string>()).current;
  const [listsUnfinished, setListsUnfinished] = useState(false);
  if (run?.rollouts) hadRows.add(run.id);
  if (!run)
    return error ? (
      <ErrorState title="The runs could not be listed" error={error} onRetry={refetch} />
    ) : (
      <Loading>Opening…</Loading>
    );
  const others = runs.filter(({ id }) => id !== run.id);
  const other = others.find(({ id }) => id === otherId);
  return (
    <div className="column">
      <ExampleLine run={run}>
        {run.id === TRAINED_EXAMPLE ? (
          <Link to={urlOf('runs', { run: run.id, show: 'changes' })}>See what it learnt</Link>
        ) : (
          <PlantedFaultsLink run={run} />
        )}
      </ExampleLine>
      <RunBar run={run} others={others} other={other}>
        {countUnfinished(run) > 0 && (
          <LinkButton
            className="clip"
            aria-expanded={listsUnfinished}
            onClick={() => setListsUnfinished(!listsUnfinished)}
          >
            {count(countUnfinished(run), 'last line')} cut off
          </LinkButton>
        )}
      </RunBar>
      {error && <ErrorNotice title="New rollouts are not being followed" error={error} onRetry={refetch} />}
      {run.ignoredKeys.length > 0 && <Notice tone="info">{describeIgnored(run.ignoredKeys)}</Notice>}
      <SkippedRecords run={run} withUnfinished={listsUnfinished || (run.indexed && !hadRows.has(run.id))} />
      {hadRows.has(run.id) && <OpenRun key={run.id} run={run} other={other} />}
      {run.indexed && !hadRows.has(run.id) && (
        <EmptyState title="Nothing readable here">
          {run.skippedCount ? 'Each cause is listed above.' : 'No records were found.'} Drop a run folder or files from
          prime-rl, verifiers, AReaL, verl, Harbor or Inspect, or a log of OpenAI or Anthropic calls.{' '}
          <ManualLink to="formats.md">The formats that are read</ManualLink>
        </EmptyState>
      )}
    </div>
  );
}

interface RunBarProps {
  run: RunInfo;
  others: RunInfo[];
  other: RunInfo | undefined;
  children: ReactNode;
}

function RunBar({ run, others, other, children }: RunBarProps) {
  const staysInView = useParam('show') === 'changes';
  return (
    <div className="toolbar run-bar">
      <RunName run={run} />
      {others.length > 0 && (
        <Select
          aria-label="Compare runs"
          className={other ? undefined : 'muted'}
          value={other?.id ?? ''}
          options={[
            ['', other ? 'No comparison' : 'Compare runs…'],
            ...others.map(({ id, name }) => [id, `against ${name}`] as const),
          ]}
          onChange={(against) => setParams({ against, show: staysInView ? 'changes' : against ? 'tasks' : undefined })}
        />
      )}
      <span className="muted clip">
        {[count(run.rollouts, 'rollout'), count(run.groups, 'group'), byteSize(run.bytesTotal)].join(' · ')}
      </span>
      {children}
      <IndexProgress run={run} />
      {run.indexed && run.unmeasured > 0 && (
        <span
          className="row muted loading"
          title="Lengths, logprobs and mismatch cover only the rollouts measured so far"
        >
          <progress aria-label="Measuring tokens" value={run.rollouts - run.unmeasured} max={run.rollouts} />
          <span className="clip">{integer(run.unmeasured)} to measure</span>
        </span>
      )}
      <span className="grow" />
      {hasServer && (
        <Button look="quiet" icon={Radio} onClick={() => runCommand('recordings')}>
          Recordings
        </Button>
      )}
      <Button look="quiet" icon={FileUp} title={tooltipOf('openFiles')} onClick={() => runCommand('openFiles')}>
        Open files
      </Button>
      <Button look="quiet" icon={FolderOpen} title={tooltipOf('openFolder')} onClick={() => runCommand('openFolder')}>
        Open folder
      </Button>
    </div>
  );
}

function OpenRun({ run, other }: { run: RunInfo; other: RunInfo | undefined }) {
  const { data: matching, error } = useMatching(run);
  const props: RunViewProps = { run, other, filter: useRowOrder().filter, matching };
  const { views, shown } = useRunViews(props);
  const aside = (
    <>
      {shown.Tools && <shown.Tools {...props} />}
      <SearchBox />
    </>
  );
  return (
    <>
      <FilterBar {...props} error={error} />
      <Contained>
        <StepCharts {...props} />
      </Contained>
      <Tabs
        label="Views of the run"
        tabs={views}
        value={shown.id}
        onChange={(show) => setParams({ show })}
        aside={aside}
      >
        <shown.View {...props} />
      </Tabs>
    </>
  );
}
