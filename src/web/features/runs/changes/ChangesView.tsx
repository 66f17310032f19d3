import './changes.css';
import { type ReactNode, useRef } from 'react';
import type { Ranking, RunChanges } from '../../../../core/runs/changes/result';
import { both } from '../../../../core/runs/changes/sample';
import { NO_ADVANTAGE, NOTHING_CHANGED, NOTHING_REINFORCED, ofSteps } from '../../../../core/runs/changes/words';
import { quoted } from '../../../../core/runs/filter';
import { count } from '../../../../core/support/words';
import { Link } from '../../../components/Link';
import { urlWith, useParam } from '../../../data/url';
import { ErrorNotice, Notice } from '../../../ui/feedback';
import { useSize } from '../../../ui/hooks';
import type { RunViewProps } from '../view-props';
import { ChangeDetails } from './ChangeDetails';
import { useIsComparing } from './ChangesTools';
import { ChangeTable } from './ChangeTable';
import { changedIn, type Entry, reinforcedIn } from './entries';
import { Sides } from './Sides';
import { useChanges } from './use-changes';

/** Each list gets about half of the pane, so that both are seen without scrolling. */
const FEWEST_ROWS = 5;
const HEADINGS_HEIGHT = 80;
const ROW_HEIGHT = 26;

export default function ChangesView(props: RunViewProps) {
  const { answer, progress, isLoadingTokenizer, error, refetch } = useChanges(props);
  const isComparing = useIsComparing();
  const waitsFor = isLoadingTokenizer
    ? 'Loading the tokenizer'
    : !props.run.indexed && 'Waiting for the run to be read';
  const found = answer && (answer.progress === 1 || answer.tried > 0) ? answer : undefined;
  return (
    <>
      {isComparing && <Sides {...props} />}
      {error && <ErrorNotice title="The scan failed" error={error} onRetry={refetch} />}
      {!error && progress < 1 && found?.progress !== 1 && (
        <div className="toolbar loading" role="status">
          <progress aria-label="Looking for changes" value={waitsFor ? undefined : progress} />
          <span>{waitsFor || `Looking for changes: ${Math.floor(100 * progress)}%`}</span>
          {found && <span className="muted">These are first results, from {count(found.read, 'rollout')}.</span>}
        </div>
      )}
      {found && <Answer {...props} answer={found} isOutdated={found.progress === 1 && progress < 1} />}
    </>
  );
}

function Answer({ answer, isOutdated, ...props }: RunViewProps & { answer: RunChanges; isOutdated: boolean }) {
  const { read, groups, tried, notes, reinforced } = answer;
  const lists = { changed: changedIn(answer), reinforced: reinforcedIn(answer) };
  const entries = [...lists.changed, ...lists.reinforced];
  const wanted = useParam('change');
  // The reward's own rise is the question, and what the model did is the answer.
  const first = entries.find(({ kind }) => kind !== 'metric') ?? entries[0];
  const selected = wanted === undefined ? first : entries.find(({ id }) => id === wanted);
  const hasSides = [useParam('before'), useParam('after'), props.other].some(Boolean);
  // The steps of two runs are not one series.
  const steps = props.other ? [] : answer.steps;
  const pane = useRef<HTMLDivElement>(null);
  const room = Math.max(FEWEST_ROWS, Math.floor((useSize(pane).height / 2 - HEADINGS_HEIGHT) / ROW_HEIGHT));
  const table = (own: Entry[]) => <ChangeTable entries={own} steps={steps} selected={selected} room={room} />;
  const isWhole = answer.progress === 1;
  const how = props.other
    ? `From ${props.other.name} to ${props.run.name}`
    : hasSides
      ? 'Between the sides'
      : 'By step';
  return (
    <div className="beside changes">
      <div ref={pane} className="scroll">
        {props.filter && (
          <Notice tone="info">
            Only the rollouts with <code>{props.filter}</code> are looked at.{' '}
            <Link to={() => urlWith({ filter: undefined })}>Look at all</Link>
          </Notice>
        )}
        <OtherRuns answer={answer} filter={props.filter} />
        <List
          title="What changed"
          about={`${how} · ${count(read, 'rollout')} in ${count(groups, 'group')} · ${count(tried, 'feature')} tried${isOutdated ? ' · updating' : ''}`}
          ranking={answer.changes}
          nothing={isWhole ? NOTHING_CHANGED : 'Nothing so far.'}
          notes={notes}
        >
          {table(lists.changed)}
        </List>
        <List
          title="What is being reinforced"
          about={reinforced.groups ? `Within ${count(reinforced.groups, 'group')}${ofSteps(reinforced)}` : ''}
          ranking={reinforced}
          nothing={isWhole ? NOTHING_REINFORCED : 'Nothing so far.'}
          notes={reinforced.basis === 'reward' && reinforced.groups ? [NO_ADVANTAGE] : []}
        >
          {table(lists.reinforced)}
        </List>
      </div>
      {entries.length > 0 && (
        <aside className="change-details" aria-label="The selected row">
          {selected ? (
            <ChangeDetails {...props} entry={selected} steps={steps} scope={answer.scope} />
          ) : (
            <p className="muted">The row that was selected is not in these results. Choose another.</p>
          )}
        </aside>
      )}
    </div>
  );
}

interface ListProps {
  title: string;
  about: string;
  ranking: Ranking<unknown>;
  nothing: string;
  notes: string[];
  children: ReactNode;
}

function List({ title, about, ranking: { rows, more, cannotTell }, nothing, notes, children }: ListProps) {
  return (
    <section className="change-list" aria-label={title}>
      <header className="row">
        <h2>{title}</h2>
        <span className="clip small muted" title={about}>
          {about}
          {more > 0 && ` · ${count(more, 'weaker result')} not listed`}
        </span>
      </header>
      {notes.map((note) => (
        <p key={note} className="small muted">
          {note}
        </p>
      ))}
      {cannotTell ? (
        <p className="verdict">
          <strong className="tone-warning">Cannot tell.</strong> {cannotTell}
        </p>
      ) : rows.length ? (
        children
      ) : (
        <p className="verdict">{nothing}</p>
      )}
    </section>
  );
}

/** A folder can hold several runs, and one scan is of one. */
function OtherRuns({ answer: { run, otherRuns }, filter }: { answer: RunChanges; filter: string }) {
  const others = otherRuns.filter(({ isCopy }) => !isCopy);
  if (!others.length) return null;
  return (
    <Notice tone="info">
      Only the run <strong>{run}</strong> was scanned. Scan another:{' '}
      <span className="row wrap">
        {others.map(({ name }) => (
          <Link key={name} to={() => urlWith({ filter: both(filter, `run=${quoted(name)}`), change: undefined })}>
            {name}
          </Link>
        ))}
      </span>
    </Notice>
  );
}
