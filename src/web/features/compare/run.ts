import { create } from 'zustand';
import type { Comparison, Sample } from '../../../core/compare/comparison';
import { applyUpdate, type SampleEvent, sampleEventSchema, WAITING } from '../../../core/compare/sample-events';
import { decode } from '../../../core/support/decode';
import { at } from '../../../core/support/lists';
import { errorText } from '../../../core/support/words';
import { api, jsonLines } from '../../data/api';
import { outcomeKey, tryQuestion } from './columns';
import { changeComparison } from './edits';
import { useComparison } from './store';

const DRAW_INTERVAL_MS = 60;

export const useRun = create<{ stop?(): void }>(() => ({}));

type ColumnOutcome = Comparison['outcomes'][string];

/** A column that cannot be asked has its error as its one sample. */
const failed = (key: string, error?: string): ColumnOutcome => ({
  key,
  samples: [{ state: 'failed', text: '', error }],
});

function withEvent(outcome: ColumnOutcome, event: SampleEvent): ColumnOutcome {
  if ('problem' in event) return failed(outcome.key, event.problem);
  if ('answer' in event) return { ...outcome, answer: event.answer };
  const samples = [...outcome.samples];
  samples[event.sample] = applyUpdate(at(samples, event.sample), event.update);
  return { ...outcome, samples };
}

export async function runAll(): Promise<void> {
  if (useRun.getState().stop) return;
  const { setup } = useComparison.getState().comparison;
  const outcomes = new Map<string, ColumnOutcome>();
  const columns = setup.columns.flatMap((column) => {
    const { id, upstream } = column;
    if (!upstream) return [];
    const { question, problem } = tryQuestion(setup, column);
    const samples = Array.from({ length: setup.samples }, () => WAITING);
    outcomes.set(id, question ? { key: outcomeKey(column, question), samples } : failed('', problem));
    return question ? { id, upstream, question } : [];
  });

  // Columns may be removed, or another comparison opened, while the samples come.
  const draw = () => {
    const { comparison } = useComparison.getState();
    const changed = [...outcomes].filter(
      ([id, outcome]) =>
        comparison.outcomes[id] !== outcome && comparison.setup.columns.some((column) => column.id === id),
    );
    if (changed.length)
      changeComparison(() => ({ outcomes: { ...comparison.outcomes, ...Object.fromEntries(changed) } }));
  };
  draw();
  const drawing = setInterval(draw, DRAW_INTERVAL_MS);
  const stopping = new AbortController();
  useRun.setState({ stop: () => stopping.abort() });

  let unfinished: Partial<Sample> = { state: 'failed', error: 'The connection to Tokenloupe was lost.' };
  try {
    const response = api.samples.$post(
      { json: { samples: setup.samples, columns } },
      { init: { signal: stopping.signal } },
    );
    for await (const line of jsonLines(response)) {
      const event = decode(sampleEventSchema, line);
      const { id } = at(columns, event.column);
      const outcome = outcomes.get(id);
      if (outcome) outcomes.set(id, withEvent(outcome, event));
    }
  } catch (error) {
    unfinished = stopping.signal.aborted ? { state: 'stopped' } : { state: 'failed', error: errorText(error) };
  }
  clearInterval(drawing);
  for (const [id, outcome] of outcomes) {
    const samples = outcome.samples.map((sample) =>
      sample.state === 'waiting' || sample.state === 'streaming' ? { ...sample, ...unfinished } : sample,
    );
    outcomes.set(id, { ...outcome, samples });
  }
  draw();
  useRun.setState({ stop: undefined });
}
