import clsx from 'clsx';
import { Fragment, type ReactNode } from 'react';

interface SectionProps {
  title: string;
  aside?: ReactNode;
  className?: string;
  children?: ReactNode;
}

export function Section({ title, aside, className, children }: SectionProps) {
  return (
    <section className={clsx('section', className)}>
      <header>
        <h2 className="grow">{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export type Fact = readonly [name: string, value: ReactNode];

/** A fact whose value is undefined or false is left out. */
export function Facts({ facts }: { facts: readonly Fact[] }) {
  return (
    <dl className="facts">
      {facts.map(([name, value]) =>
        value === undefined || value === false ? null : (
          <Fragment key={name}>
            <dt>{name}</dt>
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
