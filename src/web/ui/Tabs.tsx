import { Tabs as Radix } from 'radix-ui';
import type { MouseEvent, ReactNode } from 'react';
import { integer } from '../../core/support/words';
import { Contained } from './feedback';
import { explained, type TermName } from './terms';

export interface Tab<Id> {
  id: Id;
  label: string;
  count?: number;
  /** Shown after the count. */
  mark?: ReactNode;
  title?: string;
  term?: TermName;
}

interface TabsProps<Id> {
  label: string;
  tabs: readonly Tab<Id>[];
  value: Id;
  onChange(id: NoInfer<Id>): void;
  /** For tabs inside tabs. */
  quiet?: boolean;
  /** Shown at the end of the bar. */
  aside?: ReactNode;
  /** The content of the current tab. */
  children: ReactNode;
}

/** Radix focuses a pressed tab from script, which browsers take for the keyboard. */
const focusWithoutRing = ({ currentTarget }: MouseEvent<HTMLElement>) => currentTarget.focus({ focusVisible: false });

export function Tabs<Id extends string>({ label, tabs, value, onChange, quiet, aside, children }: TabsProps<Id>) {
  return (
    <Radix.Root className="column" value={value} onValueChange={(id) => onChange(id as Id)}>
      <div className={quiet ? 'toolbar tab-bar quiet' : 'toolbar tab-bar'}>
        <Radix.List className="tabs" aria-label={label}>
          {tabs.map((tab) => (
            <Radix.Trigger
              key={tab.id}
              className="tab"
              value={tab.id}
              {...explained(tab.term, tab.title)}
              onMouseDown={focusWithoutRing}
            >
              {tab.label}
              {tab.count !== undefined && <small>{integer(tab.count)}</small>}
              {tab.mark}
            </Radix.Trigger>
          ))}
        </Radix.List>
        <span className="grow" />
        {aside}
      </div>
      <Radix.Content key={value} className="column" value={value} tabIndex={-1}>
        <Contained>{children}</Contained>
      </Radix.Content>
    </Radix.Root>
  );
}
