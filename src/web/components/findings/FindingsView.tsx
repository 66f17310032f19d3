import { comparedTurns } from '../../../core/checks/mismatch/turns';
import type { TraceReport } from '../../../core/checks/report';
import { count, integer } from '../../../core/support/words';
import { graphOf } from '../../../core/trace/graph';
import type { Trace } from '../../../core/trace/trace';
import { setParams } from '../../data/location';
import { LinkButton } from '../../ui/controls';
import { Loading } from '../../ui/feedback';
import { Scrolling, Section } from '../../ui/layout';
import { FindingText, NotCheckedList } from './FindingText';
import { revealFinding } from './places';

const MISMATCH_RULES = ['logprob-wrong-token', 'logprob-scale-mismatch', 'trainer-sampler-gap'];

export default function FindingsView({ trace, report }: { trace: Trace; report: TraceReport | undefined }) {
  if (!report) return <Loading>Checking…</Loading>;
  const { findings, notChecked } = report;
  return (
    <Scrolling label="Findings">
      {!findings.length && <p className="section">No rule that could run found anything in this rollout.</p>}
      {findings.map((finding, position) => {
        const { rule, node, offset, frame, tokens } = finding;
        const place =
          offset === undefined
            ? frame !== undefined && `frame ${frame + 1}`
            : `node ${node}, token ${integer((graphOf(trace).starts[node ?? -1] ?? 0) + offset)}`;
        const aside = (
          <>
            {place && <LinkButton onClick={() => revealFinding(trace, finding)}>{place}</LinkButton>}
            {MISMATCH_RULES.includes(rule) && comparedTurns(trace).length > 0 && (
              <LinkButton onClick={() => setParams({ view: 'mismatch' }, 'push')}>show the plots</LinkButton>
            )}
            <span className="grow clip number muted">
              {tokens > 0 && `${count(tokens, 'trained token')} · `}
              {rule}
            </span>
          </>
        );
        return (
          <article key={position} className="section">
            <FindingText finding={finding} aside={aside} />
          </article>
        );
      })}
      {notChecked.length > 0 && (
        <Section title="Not checked">
          <NotCheckedList notChecked={notChecked} />
        </Section>
      )}
    </Scrolling>
  );
}
