import { create } from 'zustand';
import type { Sample } from '../../../core/compare/comparison';
import { applyUpdate, type SampleEvent, sampleEventSchema, WAITING } from '../../../core/compare/sample-events';
import { decode } from '../../../core/support/decode';
import { at } from '../../../core/support/lists';
import { errorText } from '../../../core/support/words';
import { api, jsonLines } from '../../data/api';
import { queryClient } from '../../data/query-client';
import { upstreamsQuery } from '../../data/upstreams';
import { outcomeKey } from './column-view';
import { dated, refreshValues, tryQuestion } from './columns';
import { changeComparison } from './edits';
import { type ColumnOutcome, useComparison, withoutUnfinished } from './store';

const DRAW_INTERVAL_MS = 60;

export const useRun = create<{ stop?(): void }>(() => ({}));

/** A column that cannot be asked has its error as its one sample. */
const failed = (key: string, error?: string): ColumnOutcome => ({
  key,
  samples: [{ state: 'failed', text: '', error }],
});

function withEvent(outcome: ColumnOutcome, event: SampleEvent): ColumnOutcome {
  if ('problem' in event) return failed(outcome.key, event.problem);
  if ('answer' in event) return { ...outcome, answer: dated(event.answer) };
  const samples = [...outcome.samples];
  samples[event.sample] = applyUpdate(at(samples, event.sample), event.update);
  return { ...outcome, samples };
}

export async function runAll(): Promise<void> {
  if (useRun.getState().stop) return;
  const {
    comparison: { setup },
    opening,
  } = useComparison.getState();
  const upstreams = queryClient.getQueryData(upstreamsQuery.queryKey);
  const outcomes = new Map<string, ColumnOutcome>();
  const columns = setup.columns.flatMap((column) => {
    const { id, upstream } = column;
    // A column whose server was removed keeps the samples that it has.
    if (!upstream || upstreams?.every(({ name }) => name !== upstream)) return [];
    const { question, problem } = tryQuestion(setup, column);
    const samples = Array.from({ length: setup.samples }, () => WAITING);
    outcomes.set(id, question ? { key: outcomeKey(column, question), samples } : failed('', problem));
    return question ? { id, upstream, question } : [];
  });

  const stopping = new AbortController();
  // Columns may be removed, or another comparison opened, while the samples come.
  const draw = () => {
    const { comparison, opening: shown } = useComparison.getState();
    if (shown !== opening) return stopping.abort();
    const changed = [...outcomes].filter(
      ([id, outcome]) =>
        comparison.outcomes[id] !== outcome && comparison.setup.columns.some((column) => column.id === id),
    );
    if (changed.length)
      changeComparison(() => ({ outcomes: { ...comparison.outcomes, ...Object.fromEntries(changed) } }));
  };
  draw();
  const drawing = setInterval(draw, DRAW_INTERVAL_MS);
  useRun.setState({ stop: () => stopping.abort() });

  let unfinished: Partial<Sample> = { state: 'failed', error: 'The connection to Tokenloupe was lost.' };
  try {
    const response = api.samples.$post(
      { json: { samples: setup.samples, columns } },
      { init: { signal: stopping.signal } },
    );
    for await (const line of jsonLines(response)) {
      const event = decode(sampleEventSchema, line);
      const { id, upstream } = at(columns, event.column);
      if ('problem' in event) refreshValues(upstream);
      const outcome = outcomes.get(id);
      if (outcome) outcomes.set(id, withEvent(outcome, event));
    }
  } catch (error) {
    unfinished = stopping.signal.aborted ? { state: 'stopped' } : { state: 'failed', error: errorText(error) };
  }
  clearInterval(drawing);
  for (const [id, outcome] of outcomes) outcomes.set(id, withoutUnfinished(outcome, unfinished));
  draw();
  useRun.setState({ stop: undefined });
}
