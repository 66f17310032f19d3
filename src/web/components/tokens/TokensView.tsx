import './tokens.css';
import { Pilcrow } from 'lucide-react';
import { useEffect, useMemo } from 'react';
import { at } from '../../../core/support/lists';
import { addressKey } from '../../../core/text/find';
import { adviseOnIds } from '../../../core/trace/missing-ids';
import { togglePreference, usePreferences } from '../../data/preferences';
import { setParams, useParam } from '../../data/url';
import { Button, Select } from '../../ui/controls';
import { EmptyState } from '../../ui/feedback';
import { CommandButton } from '../commands/CommandButton';
import { runCommand, useCommands } from '../commands/handlers';
import { tooltipOf } from '../commands/table';
import { ManualLink } from '../ManualLink';
import { FindBox, handOverFind } from '../trace/FindBox';
import { useFind } from '../trace/use-find';
import type { TraceViewProps } from '../trace/view-props';
import { CopyMenu } from './CopyMenu';
import { Legend } from './Legend';
import { scalesFor } from './scales';
import { TokenList } from './TokenList';

export function TokensView(props: TraceViewProps) {
  const { trace, selection, live } = props;
  const { sequence, branch } = selection;
  const scales = useMemo(() => scalesFor(trace, branch), [trace, branch]);
  const colour = useParam('colour');
  const scale = scales.find(({ id }) => id === colour) ?? at(scales, 0);
  const markSpaces = usePreferences((preferences) => preferences.markSpaces);
  useCommands({
    nextColour: () => setParams({ colour: at(scales, (scales.indexOf(scale) + 1) % scales.length).id }, 'replace'),
    toggleSpaces: () => togglePreference('markSpaces'),
  });

  const { matches, stops, box, select } = useFind(props);
  const matched = useMemo(() => {
    const positions = matches.flatMap(({ node, offset = 0, ends }) => {
      const start = sequence.positionOf({ node, offset });
      const end = ends.find((each) => sequence.spanOf(each.node));
      return end && start !== undefined ? Array.from({ length: end.position + 1 - start }, (_, i) => start + i) : [];
    });
    return positions.length ? new Set(positions) : undefined;
  }, [matches, sequence]);
  const cursor = selection.range ? sequence.addressAt(selection.range.start) : undefined;
  const goTo = (stop: number) => {
    if (!at(stops, stop).ends.length) handOverFind();
    select(at(stops, stop));
  };

  // A link with `find` may name a message and leave out the token.
  const node = useParam('node');
  const offset = useParam('offset');
  const sought = offset === undefined ? matches.find((match) => match.node === node && match.ends.length) : undefined;
  useEffect(() => {
    if (sought) select(sought);
  });

  if (!sequence.length && !live) {
    return (
      <EmptyState
        title="No tokens were recorded"
        actions={<Button onClick={() => runCommand('view:messages')}>Show messages</Button>}
      >
        {adviseOnIds(trace) ?? 'This branch has no reply.'}{' '}
        <ManualLink to="proxy.md#token-capture">How to capture tokens</ManualLink>
      </EmptyState>
    );
  }
  return (
    <>
      <div className="toolbar">
        <Select
          aria-label="Colour by"
          title={tooltipOf('nextColour')}
          value={scale.id}
          options={scales.map(({ id, label }) => [id, label] as const)}
          onChange={(id) => setParams({ colour: id }, 'replace')}
        />
        <FindBox placeholder="Find text or #id" {...box} cursor={cursor && addressKey(cursor)} onGo={goTo} />
        <CommandButton id="toggleSpaces" icon={Pilcrow} aria-pressed={markSpaces} />
        <CopyMenu {...props} />
      </div>
      <TokenList {...props} scale={scale} matched={matched} />
      <Legend scale={scale} />
    </>
  );
}
