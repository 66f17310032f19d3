import './tokens.css';
import { Pilcrow } from 'lucide-react';
import { useDeferredValue, useEffect, useMemo } from 'react';
import { at } from '../../../core/support/lists';
import { MAX_MATCHES, SequenceFinder } from '../../../core/text/sequence-text';
import { togglePreference, usePreferences } from '../../data/preferences';
import { setParams, useParam } from '../../data/url';
import { Button, Select } from '../../ui/controls';
import { EmptyState } from '../../ui/feedback';
import { CommandButton } from '../commands/CommandButton';
import { runCommand, useCommands } from '../commands/handlers';
import { tooltipOf } from '../commands/table';
import { FindBox } from '../trace/FindBox';
import { selectPosition } from '../trace/selection';
import type { TraceViewProps } from '../trace/view-props';
import { CopyMenu } from './CopyMenu';
import { Legend } from './Legend';
import { scalesFor } from './scales';
import { TokenList } from './TokenList';

export function TokensView(props: TraceViewProps) {
  const { trace, selection, vocabulary, live } = props;
  const { sequence, branch } = selection;
  const scales = useMemo(() => scalesFor(trace, branch), [trace, branch]);
  const colour = useParam('colour');
  const scale = scales.find(({ id }) => id === colour) ?? at(scales, 0);
  const markSpaces = usePreferences((preferences) => preferences.markSpaces);
  useCommands({
    nextColour: () => setParams({ colour: at(scales, (scales.indexOf(scale) + 1) % scales.length).id }, 'replace'),
    toggleSpaces: () => togglePreference('markSpaces'),
  });

  const query = useDeferredValue(useParam('find') ?? '');
  const finder = useMemo(() => new SequenceFinder(sequence, vocabulary), [sequence, vocabulary]);
  const matches = useMemo(() => finder.find(query), [finder, query]);
  const matched = useMemo(
    () =>
      matches.length
        ? new Set(matches.flatMap(({ start, end }) => Array.from({ length: end - start }, (_, i) => start + i)))
        : undefined,
    [matches],
  );

  // A search of the run knows the message but not the token, which takes a tokenizer.
  const node = useParam('node');
  const offset = useParam('offset');
  const seeksMatch = node !== undefined && offset === undefined;
  const sought = seeksMatch
    ? matches.find(({ start }) => start >= (selection.span?.start ?? 0) && start < (selection.span?.end ?? 0))
    : undefined;
  useEffect(() => {
    if (sought) selectPosition(selection, sought.start, 'replace', sought.end - 1);
  }, [sought, selection]);

  if (!sequence.length && !live) {
    return (
      <EmptyState
        title="No tokens were recorded"
        actions={<Button onClick={() => runCommand('view:messages')}>Show messages</Button>}
      >
        Hosted APIs and the Messages protocol return no token ids. To get them, use Chat Completions on a server that
        does: vLLM or SGLang with <code>return_token_ids</code>, or llama.cpp with <code>logprobs</code>.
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
        <FindBox
          placeholder="Find text or #id"
          matches={matches.map((match) => match.start)}
          capped={matches.length === MAX_MATCHES}
          cursor={selection.range?.start}
          onGo={(match) => selectPosition(selection, at(matches, match).start, 'replace', at(matches, match).end - 1)}
        />
        <CommandButton id="toggleSpaces" icon={Pilcrow} aria-pressed={markSpaces} />
        <CopyMenu {...props} />
      </div>
      <TokenList {...props} scale={scale} matched={matched} />
      <Legend scale={scale} />
    </>
  );
}
