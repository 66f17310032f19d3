import { Check, Minus } from 'lucide-react';
import { Fragment } from 'react';
import type { CheckResult } from '../../../core/audit/result';
import { formatUrl, NO_SELECTION } from '../../../core/links/url-schema';
import type { JsonObject } from '../../../core/support/json';
import { groupBy } from '../../../core/support/lists';
import { ABSENT } from '../../../core/support/words';
import { Fix, SeverityIcon, withCode } from '../../components/findings/FindingText';
import { Link } from '../../components/Link';
import { urlWith } from '../../data/url';
import { Button } from '../../ui/controls';
import { Scrolling } from '../../ui/layout';
import { DifferenceView } from './DifferenceView';
import { changeTemplate, type Side, useDraft } from './draft';
import type { CheckRow, Outcome } from './group-results';
import { type Audited, type Rollout, readKwargs } from './use-audit';

interface Props {
  rows: CheckRow[];
  sides: Audited[];
  rollout?: Rollout;
}

export function ChecksView({ rows, sides, rollout }: Props) {
  const isComparing = sides.length > 1;
  return (
    <Scrolling label="Checks" className="audit-checks">
      {isComparing && (
        <div className="audit-columns audit-heading">
          {sides.map(({ side, name }) => (
            <strong key={side} className="clip">
              {side.toUpperCase()}: {name}
            </strong>
          ))}
        </div>
      )}
      {rows.map(({ check, outcomes, fails, differs }) => (
        <article key={check} className={fails ? 'audit-failure' : 'audit-quiet'} aria-label={check}>
          <h3 className="row">
            {fails && <SeverityIcon severity="error" />}
            <code>{check}</code>
            {differs && <span className="tag">differs</span>}
          </h3>
          <div className="audit-columns">
            {sides.map((of, place) => (
              <OutcomeView key={of.side} of={of} outcome={outcomes[place]} rollout={rollout} />
            ))}
          </div>
        </article>
      ))}
    </Scrolling>
  );
}

function OutcomeView({ of, outcome, rollout }: { of: Audited; outcome?: Outcome; rollout?: Rollout }) {
  const { result, results = [] } = outcome ?? {};
  const having = (wanted: string | undefined) => results.filter((each) => each.result === wanted);
  if (!result) return <p className="muted">{ABSENT} Not run.</p>;
  if (result === 'fail') {
    // Failures of one check differ in kind where their fixes, cures or places do.
    const kinds = groupBy(having('fail'), ({ fix, cure, address }) => JSON.stringify([fix, cure, address]));
    return (
      <div>
        {[...kinds].map(([kind, failures]) => (
          <Failure key={kind} of={of} failures={failures} rollout={rollout} />
        ))}
      </div>
    );
  }
  const Icon = result === 'pass' ? Check : Minus;
  const skipped = result === 'pass' ? having('skipped').length : 0;
  return (
    <details>
      <summary>
        <Icon aria-hidden /> <span className="verdict">{result === 'pass' ? 'Passes.' : 'Skipped.'}</span>{' '}
        {having(result)[0]?.message} {skipped > 0 && `(${skipped} of ${results.length} scenarios skipped)`}
      </summary>
      {results.map((each) => (
        <p key={each.scenario}>
          <ScenarioLink of={of} scenario={each.scenario} />: {each.result}. {each.message}
        </p>
      ))}
    </details>
  );
}

function ScenarioLink({ of: { side, audit }, scenario }: { of: Audited; scenario: string }) {
  if (!audit?.traces[scenario]) return scenario;
  return <Link to={() => urlWith({ ...NO_SELECTION, panel: 'traces', scenario, side })}>{scenario}</Link>;
}

function applySwitch(side: Side, cure: JsonObject): void {
  const kwargs = readKwargs(useDraft.getState()[side]?.kwargs ?? '');
  changeTemplate(side, { kwargs: JSON.stringify({ ...kwargs, ...cure }) });
}

function Failure({ of, failures, rollout }: { of: Audited; failures: CheckResult[]; rollout?: Rollout }) {
  const [first] = failures;
  if (!first) return null;
  const { message, difference, cost, fix, cure, address } = first;
  const scenarios = failures.map(({ scenario }) => scenario).filter((each) => each !== 'template');
  const place = address && rollout && { traceId: rollout.trace.id, params: { run: rollout.run, ...address } };
  return (
    <div className="finding">
      <p>
        {message} {place && <Link to={formatUrl({ page: 'trace', ...place })}>Show the token</Link>}
      </p>
      {difference && <DifferenceView {...difference} />}
      {cost && (
        <p className="muted">
          <strong>Cost:</strong> {withCode(cost)}
        </p>
      )}
      {fix && <Fix>{fix}</Fix>}
      {cure && (
        <p className="row wrap">
          <span>
            It passes with <code>{JSON.stringify(cure)}</code>.
          </span>
          <Button once disabled={of.isBusy} onClick={() => applySwitch(of.side, cure)}>
            Apply the switch
          </Button>
        </p>
      )}
      {!address && scenarios.length > 0 && (
        <p className="muted">
          Fails in{' '}
          {scenarios.map((scenario, each) => (
            <Fragment key={each}>
              {each > 0 && ', '}
              <ScenarioLink of={of} scenario={scenario} />
            </Fragment>
          ))}
        </p>
      )}
    </div>
  );
}
