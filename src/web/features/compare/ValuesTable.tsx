import { useIsFetching } from '@tanstack/react-query';
import { ChevronDown, ChevronRight, Gauge, Pin, RefreshCw } from 'lucide-react';
import { useState } from 'react';
import type { CompareColumn } from '../../../core/compare/comparison';
import {
  type ComparedRow,
  compareColumns,
  type Effective,
  type Resolved,
  sourceName,
  writeInterval,
  writeResolved,
  writeSource,
} from '../../../core/defaults/effective';
import { type SamplingField, writeValue } from '../../../core/sampling/fields';
import { ABSENT, count, ellipsis } from '../../../core/support/words';
import { queryClient } from '../../data/query-client';
import { upstreamsQuery } from '../../data/upstreams';
import { setParams } from '../../data/url';
import { Button, LinkButton } from '../../ui/controls';
import { Section } from '../../ui/layout';
import { ROUTE_LABELS } from './ColumnEditor';
import { ColumnName } from './ColumnName';
import { type ColumnView, doubtsOf, writeTime } from './column-view';
import { refreshValues } from './columns';
import { PinDialog } from './PinDialog';
import { ProbeDialog } from './ProbeDialog';

export function ValuesTable({ views, selected }: { views: ColumnView[]; selected?: number }) {
  const [dialog, setDialog] = useState<{ kind: 'pin' | 'probe'; id: string }>();
  const subject = views.find(({ column }) => column.id === dialog?.id);
  const rows = compareColumns(views);
  const differing = rows.filter(({ verdict }) => verdict === 'differs').length;
  const [showsAll, setShowsAll] = useState(false);
  // Once there are outputs, the rows that agree make way for them.
  const silent = views.filter(({ problem }) => problem).map(({ letter }) => letter);
  const folded =
    !showsAll && views.some(({ samples }) => samples.length) ? rows.filter(({ verdict }) => verdict === 'same') : [];
  const isAsking = useIsFetching({ queryKey: ['sampling'] }) > 0;
  const pin = ({ id, upstream }: CompareColumn) => {
    if (upstream) refreshValues(upstream);
    setDialog({ kind: 'pin', id });
  };
  const close = () => setDialog(undefined);
  return (
    <Section
      title="Effective values"
      term="Effective values"
      aside={
        <span className="row">
          <span className="small muted">
            {differing ? count(differing, 'difference') : 'no known difference'}
            {silent.length > 0 && `; no answer from ${silent.join(', ')}`}
          </span>
          {views.some(({ column }) => column.upstream) && (
            <Button
              look="quiet"
              icon={RefreshCw}
              title="Ask the servers again"
              aria-busy={isAsking}
              onClick={() => refreshValues()}
            >
              Refresh
            </Button>
          )}
        </span>
      }
    >
      <table className="table values" aria-label="Effective values" style={{ minWidth: 150 + 96 * views.length }}>
        <thead>
          <tr>
            <td />
            {views.map((view, position) => (
              <th key={view.column.id} scope="col" aria-current={position === selected}>
                <button
                  type="button"
                  title="Edit this column"
                  onClick={() => setParams({ column: position }, 'replace')}
                >
                  <ColumnName view={view} />
                  <span className="clip">{describeTarget(view)}</span>
                  {view.column.upstream && view.answer && (
                    <span className={view.problem ? 'clip tone-warning' : 'clip'}>
                      as of {writeTime(view.answer.time)}
                    </span>
                  )}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows
            .filter((row) => !folded.includes(row))
            .map((row) => (
              <Row key={row.name} row={row} views={views} />
            ))}
        </tbody>
        <tfoot>
          <tr>
            <td>
              {folded.length > 0 && (
                <LinkButton onClick={() => setShowsAll(true)}>{folded.length} more that agree</LinkButton>
              )}
            </td>
            {views.map(({ column, letter, effective, problem }) => (
              <td key={column.id}>
                <span className="row wrap">
                  <Button
                    look="quiet"
                    icon={Pin}
                    aria-label={`Pin the values of ${letter}`}
                    disabled={!effective}
                    onClick={() => pin(column)}
                  >
                    Pin
                  </Button>
                  {column.upstream && (
                    <Button
                      look="quiet"
                      icon={Gauge}
                      aria-label={`Probe ${letter}`}
                      disabled={!effective || problem !== undefined}
                      onClick={() => setDialog({ kind: 'probe', id: column.id })}
                    >
                      Probe
                    </Button>
                  )}
                </span>
              </td>
            ))}
          </tr>
        </tfoot>
      </table>
      {views.map((view) => (
        <Remarks key={view.column.id} view={view} />
      ))}
      {dialog?.kind === 'pin' && subject?.effective && (
        <PinDialog source={subject} values={subject.effective} views={views} onClose={close} />
      )}
      {dialog?.kind === 'probe' && subject && <ProbeDialog view={subject} onClose={close} />}
    </Section>
  );
}

function describeTarget({ column, engine, answer, pending, problem }: ColumnView): string {
  if (column.recorded) return 'recorded';
  if (pending || problem) return pending ? 'asking…' : 'no answer';
  return (
    column.upstream
      ? [engine.label, ROUTE_LABELS[column.route], answer?.model]
      : [ROUTE_LABELS[column.route], 'no server']
  )
    .filter(Boolean)
    .join(' · ');
}

function retry(upstream: string | undefined): void {
  void queryClient.invalidateQueries({ queryKey: upstreamsQuery.queryKey });
  refreshValues(upstream);
}

function Remarks({ view }: { view: ColumnView }) {
  const { letter, column, problem, effective, probe, probeTime } = view;
  const doubts = doubtsOf(view);
  const refusal = effective?.rejected && `Expect HTTP 400. ${effective.rejected.reason}`;
  const notes = [
    ...(effective?.notes ?? []),
    ...(probe ? [`The probe at ${writeTime(probeTime)} found its logprobs ${probe.logprobs}.`] : []),
  ];
  return (
    <>
      {(problem ?? refusal) && (
        <p className="small tone-error remark" role="alert">
          <strong>{letter}</strong> {problem ?? refusal}{' '}
          {problem && <LinkButton onClick={() => retry(column.upstream)}>Retry</LinkButton>}
        </p>
      )}
      {doubts.length > 0 && (
        <p className="small tone-warning remark">
          <strong>{letter}</strong> {doubts.join(' ')}
        </p>
      )}
      {notes.length > 0 && (
        <p className="small muted remark">
          <strong>{letter}</strong> {notes.join(' ')}
        </p>
      )}
    </>
  );
}

function Row({ row: { name, field, verdict }, views }: { row: ComparedRow; views: ColumnView[] }) {
  const [open, setOpen] = useState(false);
  const Chevron = open ? ChevronDown : ChevronRight;
  return (
    <tr data-verdict={verdict}>
      <th scope="row">
        <button
          type="button"
          className="row"
          aria-expanded={field && open}
          disabled={!field}
          title={field ? 'Show the layers' : 'A template kwarg'}
          onClick={() => setOpen(!open)}
        >
          <Chevron aria-hidden />
          <span className="clip">{name}</span>
          {verdict === 'differs' && (
            <span className="differs" role="img" aria-label="differs">
              ≠
            </span>
          )}
        </button>
      </th>
      {views.map(({ column, effective }) => (
        // biome-ignore lint/a11y/useKeyWithClickEvents: the row's heading is the button
        <td key={column.id} onClick={() => field && !open && setOpen(true)}>
          {!effective ? (
            ABSENT
          ) : field ? (
            <FieldCell field={field} resolved={effective.fields[field]} open={open} />
          ) : (
            <KwargCell kwarg={effective.templateKwargs[name]} />
          )}
        </td>
      ))}
    </tr>
  );
}

function FieldCell({ field, resolved, open }: { field: SamplingField; resolved: Resolved; open: boolean }) {
  const { asked, source, evidence, beaten, note, skipped, disputedBy } = resolved;
  const isAsAsked = source === 'request' && !skipped;
  const overruled = asked !== undefined && !isAsAsked;
  return (
    <>
      <div className="value">
        <span className={overruled ? 'tone-warning' : 'muted'}>
          {!isAsAsked && `${asked === undefined ? 'unset' : writeValue(field, asked)} → `}
          <strong>{writeResolved(field, resolved)}</strong>
        </span>{' '}
        <small>{evidence !== 'unknown' && `${writeSource(resolved)} · ${evidence}`}</small>
        {disputedBy && <span className="small tone-warning">the probe disagrees: {writeInterval(disputedBy)}</span>}
      </div>
      {open && (
        <ul className="layers">
          {beaten.map((layer, rank) => (
            <li key={rank}>
              {layer.value === undefined ? '?' : <s>{writeValue(field, layer.value)}</s>} {sourceName(layer.source)}
              {layer.ignored && `: ${layer.ignored}`}
            </li>
          ))}
          {!beaten.length && !note && <li>No other layer has a value.</li>}
          {note && <li>{note}</li>}
        </ul>
      )}
    </>
  );
}

function KwargCell({ kwarg }: { kwarg: Effective['templateKwargs'][string] | undefined }) {
  if (!kwarg) return <span className="muted">unset</span>;
  return (
    <div className="value">
      <strong>{ellipsis(JSON.stringify(kwarg.value), 60)}</strong> <small>{sourceName(kwarg.source)} · sent</small>
    </div>
  );
}
