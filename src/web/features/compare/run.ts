import { create } from 'zustand';
import { type Column, type Comparison, questionOf, type Sample, type Setup } from '../../../core/compare/comparison';
import { sampleOf } from '../../../core/compare/samples';
import { engineOf } from '../../../core/engines';
import { withCapture } from '../../../core/engines/capture';
import { DIALECT_PATHS } from '../../../core/protocols/dialect';
import { ExchangeReader } from '../../../core/protocols/exchange';
import { fromByteString } from '../../../core/support/bytes';
import { newId } from '../../../core/support/ids';
import { asNumber, withoutUndefined } from '../../../core/support/json';
import { at } from '../../../core/support/lists';
import { errorText } from '../../../core/support/words';
import type { Lanes, TogetherEvent } from '../../../core/together';
import { postForLines } from '../../data/api';
import { queryClient } from '../../data/query-client';
import { answerQuery, outcomeKey } from './columns';
import { changeComparison } from './edits';
import { useComparison } from './store';

const ALTERNATIVES = 10;
const DRAW_INTERVAL_MS = 60;
/** A server that has not described itself by now goes in a batch of its own, so that the others need not wait. */
const PATIENCE_MS = 1500;

export const useRun = create<{ stop?(): void }>(() => ({}));

type Outcome = Comparison['outcomes'][string];

interface Lane {
  column: Column;
  outcome: Outcome;
  calls: Lanes[number];
  readers: ExchangeReader[];
}

function publish(column: Column, outcome: Outcome): void {
  changeComparison(({ setup, outcomes }) =>
    setup.columns.some(({ id }) => id === column.id) ? { outcomes: { ...outcomes, [column.id]: outcome } } : {},
  );
}

/** A column that cannot be prepared gets its error as its one sample, and no lane. */
async function prepare(setup: Setup, column: Column, runId: string): Promise<Lane[]> {
  let key = '';
  try {
    const question = questionOf(setup, column);
    const { dialect, request } = question;
    key = outcomeKey(column, question);
    const samples = Array.from({ length: setup.samples }, (): Sample => ({ state: 'waiting', text: '' }));
    publish(column, { key, samples });
    const answer = await queryClient.fetchQuery({ ...answerQuery(column.upstream, question), staleTime: 0 });
    const engine = engineOf(answer.effective.engine);
    const seed = asNumber(request.seed);
    const calls = samples.map((_, sample) => {
      // One seed for all would draw one sample N times.
      const body = withoutUndefined({
        model: answer.model,
        stream: true,
        ...request,
        seed: seed === undefined ? seed : seed + sample,
      });
      return {
        upstream: column.upstream ?? '',
        path: ((dialect === 'chat' && engine.chatPath) || DIALECT_PATHS[dialect]) as Lanes[number][number]['path'],
        session: `compare-${runId}-${column.id}`,
        body:
          dialect === 'chat'
            ? withCapture(body, engine, {
                mode: 'tokens',
                alternatives: ALTERNATIVES,
                trainingMetadata: false,
                seed: 0,
              })
            : body,
      };
    });
    const readers = calls.map(({ body }) => new ExchangeReader({ dialect, request: body }));
    return [{ column, outcome: { key, answer, samples }, calls, readers }];
  } catch (error) {
    publish(column, { key, samples: [{ state: 'failed', text: '', error: errorText(error) }] });
    return [];
  }
}

async function stream(lanes: Lane[], signal: AbortSignal): Promise<void> {
  if (!lanes.length) return;
  const changed = new Set<ExchangeReader>();
  const draw = () => {
    for (const lane of lanes.filter(({ readers }) => readers.some((reader) => changed.has(reader)))) {
      const { outcome, readers } = lane;
      const samples = readers.map((reader, call) =>
        changed.has(reader) ? sampleOf(reader) : at(outcome.samples, call),
      );
      // The ids that came with a reply are surer than a prompt rendered beside it.
      const ids = readers.find(({ reducer }) => reducer.promptIds)?.reducer.promptIds;
      const answer =
        outcome.answer && ids && String(ids) !== String(outcome.answer.prompt?.ids)
          ? { ...outcome.answer, prompt: { ids } }
          : outcome.answer;
      lane.outcome = { ...outcome, answer, samples };
      publish(lane.column, lane.outcome);
    }
    changed.clear();
  };
  const drawing = setInterval(draw, DRAW_INTERVAL_MS);
  let cause = 'The connection to Tokenloupe was lost.';
  try {
    for await (const event of postForLines<TogetherEvent>(
      'api/together',
      lanes.map(({ calls }) => calls),
      signal,
    )) {
      const reader = at(at(lanes, event.lane).readers, event.call);
      if ('status' in event) reader.head(event.status, event.headers);
      else if ('bytes' in event) reader.push(fromByteString(event.bytes), event.at);
      else reader.end(event.end, event.at, event.cause);
      changed.add(reader);
    }
  } catch (error) {
    cause = errorText(error);
  }
  clearInterval(drawing);
  for (const reader of lanes.flatMap(({ readers }) => readers).filter(({ isOpen }) => isOpen)) {
    reader.end(signal.aborted ? 'cancelled' : 'broken', undefined, cause);
    changed.add(reader);
  }
  draw();
}

export async function runAll(): Promise<void> {
  const { setup } = useComparison.getState().comparison;
  const stopping = new AbortController();
  useRun.setState({ stop: () => stopping.abort() });
  const runId = newId();
  const ready: Lane[] = [];
  const preparing = Promise.all(
    setup.columns
      .filter(({ upstream }) => upstream)
      .map(async (column) => ready.push(...(await prepare(setup, column, runId)))),
  );
  await Promise.race([preparing, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
  const sendReady = () => stream(ready.splice(0), stopping.signal);
  await Promise.all([sendReady(), preparing.then(sendReady)]);
  useRun.setState({ stop: undefined });
}
