import type { Checking } from '../../data/findings';
import { WorstSeverity } from '../findings/FindingText';
import { useFindingNavigation, useOpeningFinding } from '../findings/navigation';
import './trace.css';
import { type ComponentType, type ReactNode, useMemo } from 'react';
import type { ParamValues } from '../../../core/links/url-schema';
import { findMismatch } from '../../../core/text/fit';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { findForks } from '../../../core/trace/forks';
import type { Marks } from '../../../core/trace/notes';
import { hasTokens, type Trace } from '../../../core/trace/trace';
import { setParams, useParam } from '../../data/url';
import { Contained, EmptyState, lazyView } from '../../ui/feedback';
import { useAfterPaint } from '../../ui/hooks';
import { Scrolling } from '../../ui/layout';
import { Split, usePaneSize } from '../../ui/Split';
import { type Tab, Tabs } from '../../ui/Tabs';
import { useCommands } from '../commands/handlers';
import { tooltipOf } from '../commands/table';
import { TokenDetails } from '../details/TokenDetails';
import { LANE_HEIGHT } from '../graph/LaneBars';
import { layOutGraph } from '../graph/layout';
import { TraceGraph } from '../graph/TraceGraph';
import { MarksList } from '../notes/MarksList';
import { WithDetails } from '../Panes';
import { TokensView } from '../tokens/TokensView';
import { BrokenLink } from './BrokenLink';
import { useTraceNavigation } from './navigation';
import { deselect, useSelection } from './selection';
import type { TraceViewProps } from './view-props';

const CallsView = lazyView(() => import('./CallsView'));
const ForksView = lazyView(() => import('./ForksView'));
export const MessagesView = lazyView(() => import('./MessagesView'));
const FindingsView = lazyView(() => import('../findings/FindingsView'));
const MismatchView = lazyView(() => import('../findings/MismatchView'));

type ViewId = ParamValues['view'];

export interface ExtraView extends Tab<ViewId> {
  draw(view: TraceViewProps): ReactNode;
}

export interface TracePanesProps {
  trace: Trace;
  vocabulary: Vocabulary | undefined;
  checking: Checking;
  /** Shown above views of tokens. `mismatch` says why the vocabulary does not fit. */
  tokenizerNotice(mismatch: string | undefined): ReactNode;
  /** Draws the Wire tab of a trace that has one. */
  WireView?: ComponentType<{ trace: Trace; selectedNode?: number }>;
  /** The content of the Raw tab; without it there is no such tab. */
  raw?: ReactNode;
  /** Shown above the views. */
  notices?: ReactNode;
  /** Shown below the selected token's details. */
  summary: ReactNode;
  marks?: Marks;
  /** Stands in for the read-only list of `marks`. */
  marksEditor?(view?: TraceViewProps): ReactNode;
  live?: boolean;
  /** What `trace` is growing into, so that the graph's axis can hold still. */
  whole?: Trace;
  extraViews?: ExtraView[];
  /** Shown above the details. */
  actions?(view: TraceViewProps): ReactNode;
  /** Shown at the end of the tabs. */
  tools?: ReactNode;
}

/** The graph, the views of the chosen branch, and the details. It loads nothing, so an exported file can hold it. */
export function TracePanes(props: TracePanesProps) {
  const { trace, notices, summary } = props;
  if (trace.nodes.length) return <WithNodes {...props} />;
  return (
    <WithDetails
      details={
        <Scrolling label="Details">
          {drawMarks(props)}
          {summary}
        </Scrolling>
      }
    >
      {notices}
      <Views {...props} fallback={trace.calls.some((call) => call.exchange) ? 'wire' : 'messages'} />
    </WithDetails>
  );
}

const drawMarks = ({ trace, marks, marksEditor }: TracePanesProps, view?: TraceViewProps) =>
  marksEditor?.(view) ?? (marks && <MarksList trace={trace} marks={marks} />);

const AXIS_HEIGHT = 38;

function WithNodes(props: TracePanesProps) {
  const { trace, vocabulary, notices, summary, live } = props;
  const selection = useSelection(trace);
  // Checking costs too much to repeat on every frame of a stream, and a stream adds no fork once it has begun.
  const settled = live ? trace.nodes.length : trace;
  // biome-ignore lint/correctness/useExhaustiveDependencies: see above
  const { mismatch, forks } = useMemo(() => {
    const found = vocabulary && findMismatch(trace, vocabulary);
    return { mismatch: found, forks: findForks(trace, found ? undefined : vocabulary) };
  }, [settled, vocabulary]);
  const { whole } = props;
  const fullSize = useMemo(() => whole && layOutGraph(whole, []), [whole]);
  const layout = useMemo(
    () => ({ ...layOutGraph(trace, forks), ...(fullSize && { extent: fullSize.extent }) }),
    [trace, forks, fullSize],
  );
  const view: TraceViewProps = {
    trace,
    selection,
    forks,
    vocabulary,
    live,
    findings: props.checking.report?.findings,
    notes: props.marks?.notes,
  };
  useFindingNavigation(view);
  const missingFinding = useOpeningFinding(view);
  // A trace that is still growing may yet reach what the URL names.
  const missing = live ? undefined : (selection.missing ?? missingFinding);
  useTraceNavigation(view, layout);

  const lanesShown = Math.min((fullSize ?? layout).lanes.length, Math.floor(innerHeight / 90) + 0.5);
  const graphPane = usePaneSize(AXIS_HEIGHT + LANE_HEIGHT * lanesShown);

  // The view is what the reader waits for, so the panes around it are filled once it has been drawn.
  const isViewDrawn = useAfterPaint();
  const details = isViewDrawn && (
    <>
      {props.actions?.(view)}
      <Scrolling label="Details">
        {drawMarks(props, view)}
        <TokenDetails {...view} />
        {summary}
      </Scrolling>
    </>
  );
  const graph = (
    <Contained resetKey={trace.id}>{isViewDrawn && <TraceGraph key={trace.id} {...view} layout={layout} />}</Contained>
  );
  return (
    <Split {...graphPane} side="top" name="the graph" smallest={AXIS_HEIGHT + LANE_HEIGHT} pane={graph}>
      <WithDetails details={details}>
        {notices}
        {missing && (
          <BrokenLink onDismiss={() => deselect(selection.branch)}>{missing} Nothing is selected.</BrokenLink>
        )}
        <Views {...props} view={view} mismatch={mismatch} fallback={layout.unit === 'token' ? 'tokens' : 'messages'} />
      </WithDetails>
    </Split>
  );
}

function Views({
  trace,
  tokenizerNotice,
  WireView,
  raw,
  extraViews = [],
  tools,
  checking,
  live,
  view,
  mismatch,
  fallback,
}: TracePanesProps & { view?: TraceViewProps; mismatch?: string; fallback: ViewId }) {
  const findings = checking.report?.findings;
  const hasWire = trace.calls.some((call) => call.exchange);
  const all: (Tab<ViewId> | false)[] = [
    view !== undefined && { id: 'tokens', label: 'Tokens', count: view.selection.sequence.length },
    { id: 'messages', label: 'Messages', count: view?.selection.sequence.spans.length ?? 0 },
    view !== undefined && { id: 'forks', label: 'Forks', term: 'Fork', count: view.forks.length },
    {
      id: 'findings',
      label: 'Findings',
      term: 'Finding',
      count: findings?.length,
      mark: <WorstSeverity findings={findings} />,
    },
    view !== undefined &&
      trace.nodes.some(({ values }) => values.trainerLogprobs) && {
        id: 'mismatch',
        label: 'Mismatch',
        term: 'Mismatch',
      },
    { id: 'calls', label: 'Calls', term: 'Call', count: trace.calls.length },
    raw !== undefined && { id: 'raw', label: 'Raw', term: 'Raw' },
    hasWire && { id: 'wire', label: 'Wire', term: 'Wire' },
    ...(view ? extraViews : []),
  ];
  const tabs = all.filter((tab) => tab !== false).map((tab) => ({ ...tab, title: tooltipOf(`view:${tab.id}`) }));
  const wanted = useParam('view');
  const current = tabs.find((tab) => tab.id === wanted)?.id ?? fallback;
  const show = (id: ViewId) => setParams({ view: id }, 'replace');
  useCommands(Object.fromEntries(tabs.map(({ id }) => [`view:${id}`, () => show(id)])));

  return (
    <Tabs label="Views" tabs={tabs} value={current} onChange={show} aside={tools}>
      {hasTokens(trace) && (current === 'tokens' || current === 'forks') && tokenizerNotice(mismatch)}
      {current === 'tokens' && view && <TokensView key={trace.id} {...view} />}
      {current === 'messages' && view && <MessagesView key={trace.id} {...view} />}
      {current === 'messages' && !view && (
        <EmptyState title="No messages">This rollout ended before any model call was answered.</EmptyState>
      )}
      {current === 'forks' && view && <ForksView key={trace.id} {...view} />}
      {current === 'calls' && <CallsView key={trace.id} trace={trace} selectedNode={view?.selection.span?.nodeId} />}
      {current === 'findings' && <FindingsView {...checking} trace={trace} live={live} hasRaw={raw !== undefined} />}
      {current === 'mismatch' && view && <MismatchView {...view} {...checking} />}
      {current === 'raw' && raw}
      {view && extraViews.find(({ id }) => id === current)?.draw(view)}
      {current === 'wire' && WireView && <WireView trace={trace} selectedNode={view?.selection.span?.nodeId} />}
    </Tabs>
  );
}
