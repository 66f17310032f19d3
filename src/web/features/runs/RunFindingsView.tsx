import { useMutation, useQueries } from '@tanstack/react-query';
import { ChevronDown, ChevronRight } from 'lucide-react';
import { Fragment, useState } from 'react';
import { atExample, linkParamsOf } from '../../../core/checks/links';
import type { FindingKind } from '../../../core/checks/report';
import { withTerm } from '../../../core/runs/filter';
import type { RunInfo } from '../../../core/runs/run-source';
import { idShortener } from '../../../core/support/ids';
import { at, groupBy } from '../../../core/support/lists';
import { ABSENT, count, integer } from '../../../core/support/words';
import { Fix, NotCheckedList, SeverityIcon, withCode } from '../../components/findings/FindingText';
import { Link } from '../../components/Link';
import { queryClient } from '../../data/query-client';
import { useRunQuery } from '../../data/run-query';
import { sourceOf } from '../../data/run-sources';
import { runsQuery } from '../../data/runs';
import { loadVocabulary } from '../../data/tokenizers';
import { setParams, traceUrl } from '../../data/url';
import { Button, LinkButton } from '../../ui/controls';
import { ErrorState, Loading } from '../../ui/feedback';
import { Scrolling } from '../../ui/layout';
import type { RunViewProps } from './view-props';
import './run-findings.css';

export function useRunReport({ run, filter }: RunViewProps) {
  // Choosing one kind must not hide the others.
  const rest = withTerm(filter, 'finding', undefined);
  return useRunQuery(run, ['findings', rest], (source) => source.findings(rest));
}

export function RunFindingsView(props: RunViewProps) {
  const { run, filter } = props;
  const { data: report, error, refetch } = useRunReport(props);
  const [opened, setOpened] = useState<string | null>();
  if (!report)
    return error ? (
      <ErrorState title="The findings could not be listed" error={error} onRetry={refetch} />
    ) : (
      <Loading>Checking…</Loading>
    );
  const { kinds, notChecked, checked, quiet, off } = report;
  const open = opened === undefined ? kinds[0]?.rule : opened;
  const lacksTokenizer = notChecked.some(({ lacks }) => lacks.includes('tokenizer'));
  return (
    <Scrolling label="Findings of the run">
      <section className="section">
        {kinds.length > 0 && (
          <table className="table kinds" aria-label="Kinds of finding">
            <thead>
              <tr>
                <th>Finding</th>
                <th className="number">Trained tokens</th>
                <th className="number">Rollouts</th>
                <th className="number">From step</th>
                <th>Share, by step</th>
              </tr>
            </thead>
            {kinds.map((kind) => (
              <Kind
                key={kind.rule}
                kind={kind}
                run={run}
                filter={filter}
                isOpen={kind.rule === open}
                onToggle={() => setOpened(kind.rule === open ? null : kind.rule)}
              />
            ))}
          </table>
        )}
        <p className="small muted" role="status">
          {count(checked, 'rollout')} checked{run.unmeasured > 0 && ` so far, and ${integer(run.unmeasured)} to go`}.{' '}
          <span title={quiet.join(', ')}>{count(quiet.length, 'rule')} ran and found nothing.</span>
          {off.length > 0 && ` Turned off in the config: ${off.join(', ')}.`}
        </p>
      </section>
      {notChecked.length > 0 && (
        <div className="section row run-not-checked">
          <NotCheckedList notChecked={notChecked} total={checked} />
          {lacksTokenizer && run.tokenizer && <FetchTokenizer run={run} name={run.tokenizer} />}
        </div>
      )}
    </Scrolling>
  );
}

function FetchTokenizer({ run, name }: { run: RunInfo; name: string }) {
  const again = useMutation({
    async mutationFn() {
      await loadVocabulary(name);
      await sourceOf(run.id).recheck();
      await queryClient.invalidateQueries(runsQuery);
    },
  });
  return (
    <>
      {again.error && (
        <span className="small tone-error clip" role="alert" title={again.error.message}>
          {again.error.message}
        </span>
      )}
      <Button disabled={again.isPending} onClick={() => again.mutate()}>
        Fetch the tokenizer and check again
      </Button>
    </>
  );
}

function Kind({
  kind,
  run,
  filter,
  isOpen,
  onToggle,
}: {
  kind: FindingKind;
  run: RunInfo;
  filter: string;
  isOpen: boolean;
  onToggle(): void;
}) {
  const { rule, title, severity, tokens, rollouts, firstStep, shares, why, fix, examples } = kind;
  const Chevron = isOpen ? ChevronDown : ChevronRight;
  const highest = Math.max(...shares);
  return (
    <tbody>
      <tr>
        <th scope="row">
          <button type="button" className="row" aria-expanded={isOpen} onClick={onToggle}>
            <Chevron className="muted" aria-hidden />
            <SeverityIcon severity={severity} />
            <span className="clip">{title}</span>
            <code className="muted clip">{rule}</code>
          </button>
        </th>
        <td className="number">{tokens ? integer(tokens) : ABSENT}</td>
        <td className="number">
          <LinkButton
            title="Show these in the table"
            aria-label={`Show the ${count(rollouts, 'rollout')} with ${rule}`}
            onClick={() => setParams({ filter: withTerm(filter, 'finding', `finding:${rule}`), show: 'rollouts' })}
          >
            {integer(rollouts)}
          </LinkButton>
        </td>
        <td className="number">{firstStep ?? ABSENT}</td>
        <td>
          {shares.length > 0 && (
            <span className="row">
              <span className="shares" aria-hidden>
                {shares.map((share, stretch) => (
                  <i key={stretch} style={{ height: share && `${Math.max(10, (100 * share) / highest)}%` }} />
                ))}
              </span>
              <span className="muted">≤ {Math.ceil(100 * highest)}%</span>
            </span>
          )}
        </td>
      </tr>
      {isOpen && (
        <tr>
          <td colSpan={5} className="explained">
            <div className="finding">
              <Examples run={run} rule={rule} examples={examples} />
              <p className="muted">{withCode(why)}</p>
              <Fix rule={rule}>{fix}</Fix>
            </div>
          </td>
        </tr>
      )}
    </tbody>
  );
}

/** Rollouts that share a finding share its line. */
function Examples({ run, rule, examples }: { run: RunInfo; rule: string; examples: string[] }) {
  const shorten = idShortener(examples);
  const found = useQueries({
    queries: examples.map((trace) => ({
      queryKey: ['checked', run.id, trace, rule],
      queryFn: () => sourceOf(run.id).check(trace),
      gcTime: 0,
    })),
  }).map(({ data, error }, position) => {
    const finding = data?.findings.map(atExample).find((each) => each.rule === rule);
    return { trace: at(examples, position), finding, message: finding?.message ?? error?.message };
  });
  return [...groupBy(found, ({ message }) => message)].map(([message, alike]) => (
    <p key={at(alike, 0).trace}>
      {alike.map(({ trace, finding }) => (
        <Fragment key={trace}>
          <Link
            className="mono"
            to={() =>
              traceUrl(run.id, trace, { view: undefined, find: undefined, ...linkParamsOf(finding ?? { rule }) })
            }
          >
            {shorten(trace)}
          </Link>{' '}
        </Fragment>
      ))}
      {message}
    </p>
  ));
}
