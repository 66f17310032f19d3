import clsx from 'clsx';
import { Fragment, type ReactNode } from 'react';
import { Term } from './Term';
import type { TermName } from './terms';

interface SectionProps {
  title: string;
  term?: TermName;
  aside?: ReactNode;
  className?: string;
  children?: ReactNode;
}

export function Section({ title, term, aside, className, children }: SectionProps) {
  return (
    <section className={clsx('section', className)}>
      <header>
        <h2 className="grow">
          <Term name={term}>{title}</Term>
        </h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export type Fact = readonly [name: string, value: ReactNode, term?: TermName];

/** A fact whose value is undefined or false is left out. */
export function Facts({ facts }: { facts: readonly Fact[] }) {
  return (
    <dl className="facts">
      {facts.map(([name, value, term]) =>
        value === undefined || value === false ? null : (
          <Fragment key={name}>
            <dt>
              <Term name={term}>{name}</Term>
            </dt>
            <dd>{value}</dd>
          </Fragment>
        ),
      )}
    </dl>
  );
}

/** A region that scrolls, which the keyboard must be able to reach. */
export function Scrolling({
  label,
  className = '',
  children,
}: {
  label: string;
  className?: string;
  children: ReactNode;
}) {
  return (
    <section className={`scroll ${className}`} aria-label={label} tabIndex={0}>
      {children}
    </section>
  );
}

export function CodeBlock({ children }: { children: ReactNode }) {
  return (
    <pre className="code-block" tabIndex={0}>
      {children}
    </pre>
  );
}
