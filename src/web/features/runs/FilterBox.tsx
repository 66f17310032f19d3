import { CircleHelp, ListFilter, X } from 'lucide-react';
import { Popover } from 'radix-ui';
import { type KeyboardEvent, useEffect, useRef, useState } from 'react';
import { quoted, READING_TERMS } from '../../../core/runs/filter';
import { RUN_COLUMNS, type RunInfo } from '../../../core/runs/run-source';
import { useCommands } from '../../components/commands/handlers';
import { setParams } from '../../data/url';
import { IconButton, LinkButton, TextInput } from '../../ui/controls';

const PAUSE_MS = 300;

const NAMES = [...READING_TERMS, ...RUN_COLUMNS];

const SYNTAX = [
  ['reward<0.5', 'Compare with <, <=, >, >=, = or !='],
  ['step:10..20', 'A range, ends included; either may be left out'],
  ['step:3,4', 'Any of these'],
  ['outcome:time', 'Text that contains this; = for all of it'],
  ['text:"let me check"', 'The model wrote this, in any case'],
  ['text~/wait|hmm/i', 'The same for an RE2 pattern; i for any case'],
  ['tool:bash', 'It called this tool'],
  ['label:good', 'You gave it this label'],
  ['truncated:true', 'A flag'],
  ['reward:none', 'No value'],
  ['-env:math', 'Leave out what matches'],
  ['a or (b and not c)', 'Combine terms'],
  ['"pass rate">0', 'Quote a name or text that has spaces'],
] as const;

export function FilterBox({ run, filter, isInvalid }: { run: RunInfo; filter: string; isInvalid: boolean }) {
  const input = useRef<HTMLInputElement>(null);
  // Holds only what has been typed and is not in the URL yet.
  const [draft, setDraft] = useState<string>();
  const text = draft ?? filter;
  useCommands({ filterRollouts: () => input.current?.focus() });
  const apply = (applied: string, how: 'push' | 'replace' = 'replace') => {
    setParams({ filter: applied }, how);
    setDraft(undefined);
  };
  // biome-ignore lint/correctness/useExhaustiveDependencies: `apply` reads nothing that changes
  useEffect(() => {
    // A term that ends at its operator, a comma or a joining word is still being written, and is not worth an error.
    if (draft === undefined || /([<>=:!,(&|~]|~\/[^/]*|(^|\s)(and|or|not|-))\s*$/i.test(draft)) return;
    const timer = setTimeout(() => apply(draft), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [draft]);
  const onKeyDown = ({ key }: KeyboardEvent) => {
    if (key === 'Enter') apply(text);
    if (key === 'Escape') input.current?.blur();
  };
  const begin = (name: string) => {
    setDraft(`${text.trim()} ${quoted(name)}:`.trimStart());
    input.current?.focus();
  };
  return (
    <>
      <div className="icon-box filter-box">
        <ListFilter aria-hidden />
        <TextInput
          ref={input}
          className="mono"
          aria-label="Filter"
          aria-invalid={isInvalid}
          placeholder="Filter, as in reward<0.5 forks>0 step:10..20"
          value={text}
          onChange={setDraft}
          onKeyDown={onKeyDown}
          onBlur={() => draft !== undefined && apply(draft)}
        />
        {text && <IconButton icon={X} label="Clear the filter" onClick={() => apply('', 'push')} />}
      </div>
      <Popover.Root>
        <Popover.Trigger asChild>
          <IconButton icon={CircleHelp} label="Filter syntax and names" />
        </Popover.Trigger>
        <Popover.Portal>
          <Popover.Content
            className="menu filter-help stack small"
            aria-label="Filter syntax and names"
            align="end"
            sideOffset={4}
            collisionPadding={8}
          >
            <p>Every term must hold. A bare word is looked for in the task, id, environment and outcome.</p>
            <dl className="facts">
              {SYNTAX.flatMap(([example, meaning]) => [
                <dt key={example} className="mono">
                  {example}
                </dt>,
                <dd key={meaning}>{meaning}</dd>,
              ])}
            </dl>
            <Names title="Columns" names={NAMES} onPick={begin} />
            <Names title="Metrics" names={run.metrics.map(unambiguous)} onPick={begin} />
          </Popover.Content>
        </Popover.Portal>
      </Popover.Root>
    </>
  );
}

const unambiguous = (metric: string) => (NAMES.includes(metric) ? `metrics.${metric}` : metric);

function Names({ title, names, onPick }: { title: string; names: readonly string[]; onPick(name: string): void }) {
  if (!names.length) return null;
  return (
    <div>
      <h2>{title}</h2>
      <div className="row wrap filter-names">
        {names.map((name) => (
          <LinkButton key={name} className="mono" onClick={() => onPick(name)}>
            {name}
          </LinkButton>
        ))}
      </div>
    </div>
  );
}
