import './charts.css';
import { bisectCenter } from 'd3';
import { type KeyboardEvent, useEffect, useMemo, useState } from 'react';
import { describeNoMatch, type RunInfo } from '../../../../core/runs/run-source';
import { at, clamp } from '../../../../core/support/lists';
import { count, integer } from '../../../../core/support/words';
import { useMatching } from '../../../data/rows';
import { useRunQuery } from '../../../data/run-query';
import { setParams, useParam } from '../../../data/url';
import { ErrorNotice } from '../../../ui/feedback';
import type { RunViewProps } from '../view-props';
import { AddChart } from './AddChart';
import { type Charted, type ChartSet, type Measure, RUN_CHARTS, type Series } from './measures';
import { measureOf, plotsIn, plotsParam } from './plots';
import { StepChart } from './StepChart';
import { rangeIn, rangeTerms, type StepRange, withoutRange, withRange } from './step-range';

function useSteps({ question, ask }: ChartSet, run: RunInfo | undefined, filter: string, plots: string[] = []) {
  const query = useRunQuery(run, [question, filter, ...plots], (source) => ask(source, filter, plots));
  const { data, refetch } = query;
  // Each answer reads records for only a moment, so waiting for the next poll would leave the reader idle.
  useEffect(() => {
    if (data?.plots?.some(({ unread }) => unread)) void refetch({ cancelRefetch: false });
  }, [data, refetch]);
  return query;
}

export function StepCharts(props: RunViewProps) {
  const plots = plotsIn(useParam('plots'));
  return useParam('charts') === undefined && <ChartStrip {...props} charts={RUN_CHARTS} plots={plots} />;
}

const stepsIn = ({ steps, evaluation }: Charted) => [...steps, ...(evaluation?.steps ?? [])];

const NO_STEPS: Charted = { axis: 'step', width: 1, steps: [] };

interface ChartStripProps extends RunViewProps {
  charts: ChartSet;
  /** The charts that the user added; absent where none can be. */
  plots?: string[];
}

export function ChartStrip({ run, other, filter, charts, plots }: ChartStripProps) {
  // The headings are of what the whole filter leaves. The lines go on outside its range, so that the brush can be moved.
  const filtered = useSteps(charts, run, filter, plots).data;
  const theirsFiltered = useSteps(charts, other, filter, plots);
  const rest = withoutRange(filter, filtered?.axis ?? 'step');
  const { data, error, refetch } = useSteps(charts, run, rest, plots);
  const own = data ?? NO_STEPS;
  const matching = useMatching(run);
  const theirs = useSteps(charts, other, rest, plots);
  const overlay = !theirs.error && theirs.data?.axis === own.axis ? theirs.data : NO_STEPS;
  const positions = useMemo(
    () => [...new Set([...stepsIn(own), ...stepsIn(overlay)].map(({ step }) => step))].sort((a, b) => a - b),
    [own, overlay],
  );
  const [pointed, setPointed] = useState<number>();
  const [dragged, setDragged] = useState<StepRange>();
  const [pivot, setPivot] = useState<number>();
  const [hasKeys, setHasKeys] = useState(false);
  const range = dragged ?? rangeIn(filter, own.axis);
  const choose = (chosen: StepRange | undefined, how?: 'replace') => {
    setDragged(undefined);
    setParams({ filter: withRange(filter, own, chosen) }, how);
  };

  // Until one is pointed at, the keys start from the latest step, or the latest that both runs have reached.
  const otherLast = overlay.steps.at(-1)?.step ?? Infinity;
  const last = (own.steps.findLast(({ step }) => step <= otherLast) ?? own.steps.at(-1) ?? stepsIn(own).at(-1))?.step;
  const onKeyDown = ({ key, shiftKey, nativeEvent }: KeyboardEvent) => {
    if (last === undefined) return;
    const here = pointed ?? last;
    const move = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity }[key];
    if (key === 'Enter') choose([here, here]);
    if (key === 'Escape') choose(undefined);
    if (!move) return;
    nativeEvent.preventDefault();
    const next = at(positions, clamp(bisectCenter(positions, here) + move, 0, positions.length - 1));
    const from = pivot ?? here;
    setPointed(next);
    setPivot(shiftKey ? from : undefined);
    if (shiftKey) choose([Math.min(from, next), Math.max(from, next)], 'replace');
  };

  if (error && !data) return <ErrorNotice title="The charts could not be drawn" error={error} onRetry={refetch} />;

  const reasonFor = ({ lacking, needsTokens, problem, caveat }: Measure) => {
    if (problem !== undefined) return problem;
    if (!data) return '';
    if (!stepsIn(own).length) return matching.data === undefined ? '' : describeNoMatch(matching);
    if (needsTokens && run.unmeasured) return 'Still being measured';
    return rest && !caveat ? 'None in these rollouts' : lacking;
  };
  const shown = pointed ?? last;
  const atPointed = (series?: Series) => series?.steps.find(({ step }) => step === pointed);
  const heading =
    pointed === undefined
      ? {
          own: filtered?.overall,
          evaluation: filtered?.evaluation?.overall,
          other: theirsFiltered.error ? undefined : theirsFiltered.data?.overall,
        }
      : { own: atPointed(own), evaluation: atPointed(own.evaluation), other: atPointed(overlay) };
  const evaluations = heading.evaluation?.rollouts ?? 0;
  const stepLabel =
    shown === undefined ? '' : own.axis === 'step' ? `Step ${shown}` : `From #${integer(shown)}, in file order`;
  const chart = (measure: Measure, compared: Charted, onRemove?: () => void) => (
    <StepChart
      key={measure.name}
      measure={measure}
      own={own}
      other={compared}
      heading={heading}
      positions={positions}
      shown={shown}
      stepLabel={stepLabel}
      isPointed={pointed !== undefined}
      range={range}
      whyEmpty={reasonFor(measure)}
      caveat={measure.caveat ?? (measure.needsTokens && run.unmeasured ? 'so far' : undefined)}
      onPoint={setPointed}
      onDrag={setDragged}
      onChoose={choose}
      onKeyDown={onKeyDown}
      onRemove={onRemove}
    />
  );
  return (
    <section
      className="step-charts"
      aria-label={charts.label}
      onFocus={({ target }) => setHasKeys(target.matches('[role=slider]:focus-visible'))}
      onBlur={() => setHasKeys(false)}
    >
      <div className="row small">
        <strong>
          {pointed !== undefined
            ? stepLabel
            : filter
              ? 'Filtered'
              : run.runs.length > 1
                ? `${run.runs.length} runs together`
                : 'Whole run'}
        </strong>
        <span className="muted">
          {filtered && count((heading.own?.[`${charts.counted}s`] ?? 0) + evaluations, charts.counted)}
          {own.axis === 'order' && pointed === undefined && ', in file order'}
        </span>
        {own.evaluation && !other && <span className="series own">{integer(heading.own?.rollouts ?? 0)} training</span>}
        {own.evaluation && <span className="series evaluation">{integer(evaluations)} evaluation</span>}
        {other && (
          <>
            <span className="series own clip">{run.name}</span>
            <span className="series other clip">
              {other.name}
              {theirs.data && overlay === NO_STEPS && ' (cannot be drawn on this axis and filter)'}
            </span>
          </>
        )}
        <span className="grow clip muted number">
          {hasKeys
            ? '← → move · Shift extends · Enter picks one · Esc clears'
            : stepLabel && 'Drag across a chart to filter'}
        </span>
        {plots && <AddChart run={run} terms={rest} range={rangeTerms(filter, own.axis)} />}
      </div>
      <div className="chart-grid">{charts.measures.map((measure) => chart(measure, overlay))}</div>
      {plots && plots.length > 0 && (
        <div className="chart-grid added">
          {plots.map((text) => {
            const [ours, others] = [own, overlay].map((each) => each.plots?.find((plot) => plot.text === text));
            const remove = () => setParams({ plots: plotsParam(plots.filter((each) => each !== text)) });
            // A name can be a number in one run and only a word in the other.
            return chart(measureOf(text, ours), ours?.isMean === others?.isMean ? overlay : NO_STEPS, remove);
          })}
        </div>
      )}
    </section>
  );
}
