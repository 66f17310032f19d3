import { useMemo } from 'react';
import { NO_SELECTION } from '../../../core/links/url-schema';
import { WorstSeverity } from '../../components/findings/FindingText';
import { setParams, useParam } from '../../data/url';
import { Select } from '../../ui/controls';
import { ErrorNotice, Loading } from '../../ui/feedback';
import { Tabs } from '../../ui/Tabs';
import { ChecksView } from './ChecksView';
import { useSide } from './draft';
import { type CheckRow, groupResults } from './group-results';
import { ProfileView } from './ProfileView';
import { ScenarioView } from './ScenarioView';
import { type Input, useAudit } from './use-audit';

export function InputChoice() {
  return (
    <Select
      aria-label="Try it on"
      value={useParam('try') ?? 'scripted'}
      options={[
        ['scripted', 'Scripted conversations'],
        ['conversation', 'Your conversation'],
        ['rollout', 'A rollout'],
      ]}
      onChange={(input) => setParams({ ...NO_SELECTION, try: input, scenario: undefined })}
    />
  );
}

function tally(rows: CheckRow[], place: number): string {
  const having = (wanted: string) => rows.filter(({ outcomes }) => outcomes[place]?.result === wanted).length;
  return `${having('fail')} failed, ${having('pass')} passed, ${having('skipped')} skipped`;
}

export function Results({ input }: { input: Input }) {
  const [a, b] = [useAudit('a', input), useAudit('b', input)];
  const sides = [a, b].filter((each) => each !== undefined);
  const shown = useSide() === 'b' ? b : a;
  const isComparing = b !== undefined;
  const rows = useMemo(
    () => groupResults((isComparing ? [a?.audit, b?.audit] : [a?.audit]).map((audit) => audit?.results ?? [])),
    [a?.audit, b?.audit, isComparing],
  );
  const panel = useParam('panel') ?? 'checks';
  const fails = rows.some((row) => row.fails);
  const isBusy = sides.some((each) => each.isBusy);
  const isAwaited = sides.some(({ audit, error }) => !audit && !error);
  const prefix = (side: string) => (isComparing ? `${side.toUpperCase()}: ` : '');
  const tallies = sides.flatMap(({ side, audit }, place) => (audit ? prefix(side) + tally(rows, place) : []));
  return (
    <Tabs
      label="Audit"
      value={panel}
      onChange={(id) => setParams({ panel: id })}
      tabs={[
        {
          id: 'checks',
          label: 'Checks',
          count: rows.length || undefined,
          mark: <WorstSeverity findings={fails ? [{ severity: 'error' }] : []} />,
        },
        { id: 'profile', label: 'Profile' },
        { id: 'traces', label: 'Traces', count: shown?.audit && Object.keys(shown.audit.traces).length },
      ]}
      aside={
        <>
          <span className="muted clip" style={{ flexShrink: 1000 }} role="status">
            {isBusy ? 'Checking…' : tallies.join(' · ')}
          </span>
          <InputChoice />
        </>
      }
    >
      {sides.map(
        ({ side, name, error, retry }) =>
          error && (
            <ErrorNotice key={side} title={`${prefix(side)}${name} was not audited`} error={error} onRetry={retry} />
          ),
      )}
      <div className="column" aria-busy={isBusy}>
        {isAwaited && <Loading>Auditing…</Loading>}
        {!isAwaited && panel === 'checks' && (
          <ChecksView rows={rows} sides={sides} rollout={typeof input === 'string' ? undefined : input} />
        )}
        {!isAwaited && panel === 'profile' && <ProfileView sides={sides} />}
        {!isAwaited && panel === 'traces' && shown?.audit && <ScenarioView audit={shown.audit} name={shown.name} />}
      </div>
    </Tabs>
  );
}
