import { comparedTurns } from '../../../core/checks/mismatch/turns';
import type { ExplainedFinding } from '../../../core/checks/report';
import { at, groupBy } from '../../../core/support/lists';
import { count, integer } from '../../../core/support/words';
import { graphOf } from '../../../core/trace/graph';
import { adviseOnIds } from '../../../core/trace/missing-ids';
import type { Trace } from '../../../core/trace/trace';
import type { Checking } from '../../data/findings';
import { setParams } from '../../data/url';
import { LinkButton } from '../../ui/controls';
import { EmptyState, ErrorState, Loading } from '../../ui/feedback';
import { Scrolling } from '../../ui/layout';
import { ManualLink } from '../ManualLink';
import { FindingText, NotCheckedList } from './FindingText';
import { revealFinding } from './navigation';

const MISMATCH_RULES = ['logprob-wrong-token', 'logprob-scale-mismatch', 'trainer-sampler-gap'];

interface Props extends Checking {
  trace: Trace;
  live?: boolean;
  hasRaw: boolean;
}

export default function FindingsView({ trace, report, error, retry, live, hasRaw }: Props) {
  if (!report && error) return <ErrorState title="This rollout could not be checked" error={error} onRetry={retry} />;
  if (!report)
    return live ? (
      <EmptyState title="Not checked yet">It is checked when the tokens stop arriving.</EmptyState>
    ) : (
      <Loading>Checking…</Loading>
    );
  const { findings, notChecked } = report;
  const idsAdvice = adviseOnIds(trace);
  return (
    <Scrolling label="Findings">
      {!findings.length && (
        <p className="section">
          No findings in this rollout. <ManualLink to="rules.md">What is checked</ManualLink>
        </p>
      )}
      {[...groupBy(findings, ({ rule, severity }) => `${rule} ${severity}`)].map(([kind, alike]) => {
        const first = at(alike, 0);
        const { rule } = first;
        const aside = (
          <>
            <code className="grow clip muted">{rule}</code>
            {MISMATCH_RULES.includes(rule) && comparedTurns(trace).length > 0 && (
              <LinkButton onClick={() => setParams({ view: 'mismatch' }, 'push')}>show the plots</LinkButton>
            )}
            {rule === 'record-inconsistent' && hasRaw && (
              <LinkButton onClick={() => setParams({ view: 'raw' }, 'push')}>show the record</LinkButton>
            )}
          </>
        );
        return (
          <article key={kind} className="section">
            <FindingText finding={first} aside={aside}>
              {alike.map((finding, position) => (
                <Occurrence key={position} trace={trace} finding={finding} />
              ))}
            </FindingText>
          </article>
        );
      })}
      {notChecked.length > 0 && (
        <div className="section">
          <NotCheckedList notChecked={notChecked}>
            {idsAdvice && <p className="small muted">{idsAdvice}</p>}
          </NotCheckedList>
        </div>
      )}
    </Scrolling>
  );
}

function Occurrence({ trace, finding }: { trace: Trace; finding: ExplainedFinding }) {
  const { node, offset, frame, tokens, message } = finding;
  const inNode = node !== undefined && trace.nodes[node] && `node ${node}`;
  const label =
    offset !== undefined
      ? `node ${node}, token ${integer((graphOf(trace).starts[node ?? -1] ?? 0) + offset)}`
      : frame !== undefined
        ? `frame ${frame}`
        : inNode;
  // A finding about a whole message is shown at its first token.
  const shown = frame === undefined ? { ...finding, offset: offset ?? 0 } : finding;
  return (
    <p>
      {label && <LinkButton onClick={() => revealFinding(trace, shown)}>{label}</LinkButton>} {message}{' '}
      {tokens > 0 && <span className="muted finding-cost">{count(tokens, 'trained token')}</span>}
    </p>
  );
}
