import { Search } from 'lucide-react';
import { type FormEvent, useRef, useState } from 'react';
import type { RunInfo, SearchHit } from '../../../core/runs/run-source';
import { summariseSkipped } from '../../../core/runs/run-source';
import { at, groupBy } from '../../../core/support/lists';
import { count, integer } from '../../../core/support/words';
import { useCommands } from '../../components/commands/handlers';
import { Link } from '../../components/Link';
import { ManualLink } from '../../components/ManualLink';
import { setParams, traceUrl, useParam } from '../../data/url';
import { Button, TextInput } from '../../ui/controls';
import { EmptyState, ErrorState, Notice } from '../../ui/feedback';
import { VirtualList } from '../../ui/VirtualList';
import { onOneLine } from './one-line';
import { useSearch } from './use-search';
import type { RunViewProps } from './view-props';

/** Waits for Enter, since each search reads the whole run. */
export function SearchBox() {
  const query = useParam('search') ?? '';
  const [draft, setDraft] = useState<string>();
  const input = useRef<HTMLInputElement>(null);
  useCommands({ find: () => input.current?.select() });
  const submit = (event: FormEvent) => {
    event.preventDefault();
    const search = draft ?? query;
    setParams({ search, show: search ? 'search' : undefined });
    setDraft(undefined);
  };
  return (
    <form className="icon-box search-box" onSubmit={submit}>
      <Search aria-hidden />
      <TextInput
        ref={input}
        aria-label="Search the run"
        placeholder="Search text or #ids"
        value={draft ?? query}
        onChange={setDraft}
        onKeyDown={({ key }) => key === 'Escape' && input.current?.blur()}
      />
      <kbd aria-hidden>{draft === undefined ? '/' : 'Enter'}</kbd>
    </form>
  );
}

const SYNTAX = (
  <>
    Text matches in any case, in messages and in decoded tokens. Write token ids as <code>#151645 198</code>.
  </>
);

export function SearchView({ run, filter }: RunViewProps) {
  const query = useParam('search');
  if (!query)
    return (
      <EmptyState title="Search every message">
        Type in the box on the right, and press Enter. {SYNTAX}{' '}
        <ManualLink to="runs.md#search">More about search</ManualLink>
      </EmptyState>
    );
  return <Hits key={JSON.stringify([query, filter])} run={run} query={query} filter={filter} />;
}

function Hits({ run, query, filter }: { run: RunInfo; query: string; filter: string }) {
  const { hits, unsearched, error, isDone, isRunning, progress, hasRunChanged, stop, more, restart } = useSearch(
    run,
    query,
    filter,
  );
  if (error && !hits.length) return <ErrorState title="The search failed" error={error} onRetry={restart} />;
  const scope = filter ? 'the filtered rollouts' : 'the run';
  const again = (hasRunChanged || error) && <Button onClick={restart}>Search again</Button>;
  const isPartial = unsearched.length > 0 || run.skippedCount > 0;
  const gaps = isPartial && (
    <Notice tone="warning">
      {Array.from(
        groupBy(unsearched, ({ cause }) => cause),
        ([cause, own]) => (
          <p key={cause}>
            In {count(own.length, 'rollout')}, {cause}.{' '}
            <Link to={traceUrl(run.id, at(own, 0).trace, { find: query })}>Open the first</Link>
          </p>
        ),
      )}
      {run.skippedCount > 0 && <p>Not searched: {summariseSkipped(run)}.</p>}
    </Notice>
  );
  if (isDone && !hits.length) {
    const actions = (
      <>
        {filter && <Button onClick={() => setParams({ filter: undefined })}>Search without the filter</Button>}
        {again}
      </>
    );
    return (
      <>
        {gaps}
        <EmptyState title={isPartial ? 'No hit in what could be searched' : `Not found in ${scope}`} actions={actions}>
          {SYNTAX}
        </EmptyState>
      </>
    );
  }
  const rollouts = new Set(hits.map(({ trace }) => trace)).size;
  return (
    <>
      <div className="toolbar">
        <output aria-label="Hits">
          {count(hits.length, 'message')} in {count(rollouts, 'rollout')}
        </output>
        {isRunning && <progress aria-label="Searching" value={progress} />}
        <span className="muted">
          {isDone
            ? `${isPartial ? 'Part' : 'All'} of ${scope} searched`
            : `${Math.floor(progress * 100)}% of ${scope} searched`}
          {hasRunChanged && ', which has changed since'}
        </span>
        {error ? (
          <span className="clip tone-error" role="alert">
            {error.message}
          </span>
        ) : (
          !isDone && <Button onClick={isRunning ? stop : more}>{isRunning ? 'Stop' : 'More'}</Button>
        )}
        {again}
      </div>
      {gaps}
      <VirtualList label="Search hits" count={hits.length} estimatedHeight={24}>
        {(item) => <Hit run={run} query={query} hit={at(hits, item)} />}
      </VirtualList>
    </>
  );
}

function Hit({ run, query, hit }: { run: RunInfo; query: string; hit: SearchHit }) {
  const { trace, branch, node, offset, lastPosition } = hit;
  const view = offset === undefined ? 'messages' : 'tokens';
  return (
    <Link
      className="hit"
      to={() => traceUrl(run.id, trace, { branch, node, offset, from: lastPosition, find: query, view })}
      title={trace}
    >
      <span className="clip">{hit.task ?? trace}</span>
      <span className="clip muted">{hit.step !== null && `step ${hit.step}`}</span>
      <span className="clip muted">{hit.task !== null && trace}</span>
      <span className="clip muted">{hit.role}</span>
      <code className="before">
        <bdi>{onOneLine(hit.before)}</bdi>
      </code>
      <code className="clip">
        <mark>{onOneLine(hit.match)}</mark>
        {onOneLine(hit.after)}
      </code>
      <span className="number muted">{hit.count > 1 && `× ${integer(hit.count)}`}</span>
    </Link>
  );
}
