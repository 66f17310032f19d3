import type { ReactNode } from 'react';
import { howToSupply, type NotChecked, summariseNotChecked } from '../../../core/checks/not-checked';
import type { ExplainedFinding } from '../../../core/checks/report';
import type { Severity } from '../../../core/checks/rule';
import { ruleEntry } from '../../../core/links/manual';
import { count } from '../../../core/support/words';
import { TONE_ICONS } from '../../ui/feedback';
import { ManualLink } from '../ManualLink';
import './findings.css';

export function SeverityIcon({ severity }: { severity: Severity }) {
  const Icon = TONE_ICONS[severity];
  return (
    <Icon
      className={severity === 'info' ? 'muted' : `tone-${severity}`}
      role="img"
      aria-hidden={false}
      aria-label={severity}
    />
  );
}

/** For a tab, whose name must not change with it. */
export function WorstSeverity({ findings = [] }: { findings?: { severity: Severity }[] }) {
  const worst = (['error', 'warning'] as const).find((each) => findings.some(({ severity }) => severity === each));
  const Icon = worst && TONE_ICONS[worst];
  return Icon && <Icon className={`tone-${worst}`} aria-hidden />;
}

/** A rule's own words put field names between backticks. Messages quote the trace, so they stay as they are. */
export const withCode = (words: string) =>
  words.split('`').map((part, each) => (each % 2 ? <code key={each}>{part}</code> : part));

/** What findings of one rule have in common, around the words of each. */
export function FindingText({
  finding: { rule, severity, title, why, fix },
  aside,
  brief,
  children,
}: {
  finding: ExplainedFinding;
  aside?: ReactNode;
  brief?: boolean;
  children: ReactNode;
}) {
  return (
    <div className="finding">
      <header className="row">
        <SeverityIcon severity={severity} />
        <h3>{title}</h3>
        {aside}
      </header>
      {children}
      {!brief && <p className="muted">{withCode(why)}</p>}
      <Fix rule={rule}>{fix}</Fix>
    </div>
  );
}

export function Fix({ rule, children }: { rule?: string; children: string }) {
  return (
    <p className="muted">
      <strong>Fix:</strong> {withCode(children)} {rule && <ManualLink to={ruleEntry(rule)}>About this rule</ManualLink>}
    </p>
  );
}

/** One line that opens into the list. With `total`, it says how many of a run's rollouts lacked each input. */
export function NotCheckedList({
  notChecked,
  total,
  children,
}: {
  notChecked: NotChecked[];
  total?: number;
  children?: ReactNode;
}) {
  return (
    <details className="grow">
      <summary>{summariseNotChecked(notChecked)}</summary>
      <dl className="facts not-checked">
        {notChecked.map(({ lacks, rules, rollouts }) => (
          <div key={lacks}>
            <dt>
              Lacks {lacks}
              {total !== undefined && rollouts < total && ` in ${count(rollouts, 'rollout')}`}
            </dt>
            <dd>
              <p>{withCode(howToSupply(lacks))}</p>
              <p className="mono muted">{rules.join(', ')}</p>
            </dd>
          </div>
        ))}
      </dl>
      {children}
    </details>
  );
}
