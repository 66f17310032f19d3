import { Check, ChevronDown, ChevronRight } from 'lucide-react';
import { useState } from 'react';
import { CAUSE_NAMES } from '../../../../core/checks/mismatch/causes';
import { withTerm } from '../../../../core/runs/filter';
import type { RunVerdict } from '../../../../core/runs/run-mismatch';
import { idShortener } from '../../../../core/support/ids';
import { ABSENT, integer } from '../../../../core/support/words';
import { Fix, SeverityIcon } from '../../../components/findings/FindingText';
import { Link } from '../../../components/Link';
import { setParams, traceUrl } from '../../../data/url';
import { LinkButton } from '../../../ui/controls';
import type { RunViewProps } from '../view-props';
import { writeClipped, writeKl, writeRatio } from './charts';

type Place = Pick<RunViewProps, 'run' | 'filter'>;

const keyOf = ({ cause, rule, severity }: RunVerdict) => `${cause} ${rule} ${severity}`;

function describeSteps(steps: number[]): string {
  const [first, last] = [steps[0], steps.at(-1)];
  if (first === undefined || last === undefined) return ABSENT;
  if (steps.length <= 3) return steps.join(', ');
  return last - first < steps.length ? `${first}–${last}` : `${integer(steps.length)} of ${first}–${last}`;
}

export function Verdicts({ verdicts, ...place }: Place & { verdicts: RunVerdict[] }) {
  const [opened, setOpened] = useState<string | null>();
  const open = opened === null ? undefined : (verdicts.find((each) => keyOf(each) === opened) ?? verdicts[0]);
  return (
    <table className="table kinds" aria-label="Verdicts">
      <thead>
        <tr>
          <th>Verdict</th>
          {['Rollouts', 'KL', 'Mean ratio', 'Clipped'].map((name) => (
            <th key={name} className="number">
              {name}
            </th>
          ))}
          <th>Steps</th>
        </tr>
      </thead>
      {verdicts.map((verdict) => {
        const { cause, severity, rollouts, figures, steps } = verdict;
        const isOpen = verdict === open;
        const Chevron = isOpen ? ChevronDown : ChevronRight;
        return (
          <tbody key={keyOf(verdict)}>
            <tr>
              <th scope="row">
                <button
                  type="button"
                  className="row"
                  aria-expanded={isOpen}
                  onClick={() => setOpened(isOpen ? null : keyOf(verdict))}
                >
                  <Chevron className="muted" aria-hidden />
                  {cause === 'noise' && !severity ? (
                    <Check className="muted" aria-hidden />
                  ) : (
                    <SeverityIcon severity={severity ?? 'info'} />
                  )}
                  <span className="clip">
                    {CAUSE_NAMES[cause]}
                    {cause === 'noise' && severity && ', with a note'}
                  </span>
                </button>
              </th>
              <td className="number">{integer(rollouts)}</td>
              <td className="number">{writeKl(figures.kl)}</td>
              <td className="number">{writeRatio(figures.ratio)}</td>
              <td className="number">{writeClipped(figures.clipped)}</td>
              <td>{describeSteps(steps)}</td>
            </tr>
            {isOpen && (
              <tr>
                <td colSpan={6} className="explained">
                  <Explained {...place} verdict={verdict} />
                </td>
              </tr>
            )}
          </tbody>
        );
      })}
    </table>
  );
}

function Explained({ run, filter, verdict: { rule, rollouts, examples, largest } }: Place & { verdict: RunVerdict }) {
  const { headline, evidence, fix, step } = largest;
  const shorten = idShortener(examples);
  return (
    <div className="finding">
      <p>
        {largest.rollouts !== rollouts && (
          <span className="muted">
            In {integer(largest.rollouts)} of them{step !== undefined && `, at step ${step}`}:{' '}
          </span>
        )}
        {headline}
      </p>
      {evidence && <p className="muted">{evidence}</p>}
      {fix && <Fix>{fix}</Fix>}
      <p className="row wrap">
        <span className="muted">Largest gaps</span>
        {examples.map((trace) => (
          <Link key={trace} className="mono" to={() => traceUrl(run.id, trace, { view: 'mismatch', find: undefined })}>
            {shorten(trace)}
          </Link>
        ))}
        {rule && <span className="muted">·</span>}
        {rule && (
          <LinkButton
            onClick={() => setParams({ filter: withTerm(filter, 'finding', `finding:${rule}`), show: 'rollouts' })}
          >
            List the rollouts with {rule}
          </LinkButton>
        )}
      </p>
    </div>
  );
}
