import { useQuery } from '@tanstack/react-query';
import { use, useEffect } from 'react';
import { setupSchema } from '../../../core/compare/comparison';
import { decode } from '../../../core/support/decode';
import { parseJson } from '../../../core/support/json';
import { WithNavigator } from '../../components/Panes';
import { upstreamsQuery } from '../../data/upstreams';
import { setParams, useParam } from '../../data/url';
import { Button } from '../../ui/controls';
import { Contained, ErrorNotice, Notice } from '../../ui/feedback';
import { Scrolling } from '../../ui/layout';
import { UndoNotice } from '../../ui/undo';
import { CompareBar } from './CompareBar';
import type { ColumnView } from './column-view';
import { useColumnViews } from './columns';
import { Outputs } from './Outputs';
import { Plots } from './Plots';
import { Prompts } from './Prompts';
import { SampleTree } from './SampleTree';
import { SetupPane } from './SetupPane';
import { fetchComparison } from './saving';
import {
  blankComparison,
  comparisonOf,
  comparisonRestored,
  showComparison,
  undoEdits,
  undoOpening,
  useComparison,
} from './store';
import { ValuesTable } from './ValuesTable';
import './compare.css';

/** Opens what a link names, and keeps the URL on the saved comparison that is shown. */
function useLinkedComparison(): Error | null {
  const id = useParam('id');
  const setup = useParam('setup');
  const shownId = useComparison(({ saved }) => saved?.id);
  const wanted = setup !== undefined || (id !== undefined && id !== shownId);
  const { error } = useQuery({
    queryKey: ['linked comparison', id, setup],
    enabled: wanted,
    gcTime: 0,
    staleTime: 0,
    queryFn: async () => {
      showComparison(id ? await fetchComparison(id) : comparisonOf(decode(setupSchema, parseJson(setup ?? ''))), id);
      setParams({ setup: undefined }, 'replace');
      return null;
    },
  });
  useEffect(() => {
    if (!id && !setup && shownId) setParams({ id: shownId }, 'replace');
  }, [id, setup, shownId]);
  return wanted ? error : null;
}

export default function ComparePage() {
  use(comparisonRestored());
  const { comparison } = useComparison();
  const views = useColumnViews(comparison);
  const linkError = useLinkedComparison();
  // With no column chosen the conversation is edited, unless no column would be sent it.
  const wanted = useParam('column');
  const opening = wanted === 'none' || views.some(({ column }) => column.upstream) ? undefined : 0;
  const selected = typeof wanted !== 'number' ? opening : wanted < views.length ? wanted : undefined;
  const sampled = views.filter(({ samples }) => samples.length);
  return (
    <WithNavigator width={360} navigator={<SetupPane setup={comparison.setup} views={views} selected={selected} />}>
      <CompareBar views={views} />
      {linkError && <Notice tone="error">The link could not be opened: {linkError.message}</Notice>}
      <UndoNotice of={undoOpening} />
      <UndoNotice of={undoEdits} />
      <Scrolling label="Comparison" className="comparison">
        <ServersNotice views={views} />
        <ValuesTable views={views} selected={selected} />
        <Contained>
          {sampled.length > 0 && <Outputs views={sampled} />}
          <Prompts views={views} />
          {sampled.length > 0 && <Plots views={sampled} />}
          {sampled.length > 0 && <SampleTree views={sampled} />}
        </Contained>
      </Scrolling>
    </WithNavigator>
  );
}

function ServersNotice({ views }: { views: ColumnView[] }) {
  const { data: upstreams = [], error, refetch } = useQuery(upstreamsQuery);
  const names = upstreams.map(({ name }) => name);
  if (error) return <ErrorNotice title="The servers could not be listed" error={error} onRetry={refetch} />;
  if (views.some(({ column }) => column.upstream)) return null;
  const start = () => {
    showComparison(blankComparison(names));
    setParams({ id: undefined }, 'replace');
  };
  return (
    <Notice tone="info" actions={names.length > 0 && <Button onClick={start}>Compare my servers</Button>}>
      No server is asked: these values are predicted from each engine's rules. Give a column a server to draw samples.
    </Notice>
  );
}
