import { restoreIntegers } from '../support/big-integers';
import { toUtf8 } from '../support/bytes';
import { asString, dig, type JsonObject, pick } from '../support/json';
import { at } from '../support/lists';
import { describeMarks } from '../trace/notes';
import type { Trace } from '../trace/trace';
import type { ExportContext, Exporter } from './exporter';
import { idAsWritten, type Source, sourceReader } from './verifiers-source';
import { writeError, writeTask, writeTrace } from './verifiers-trace';

export const exportVerifiers: Exporter = async function* (rollouts, { note }) {
  const readSource = sourceReader();
  const traces: Trace[] = [];
  const sources: Source[] = [];
  const takeLine = () => {
    const isMarked = sources.some((source) => source.hasMarkedIntegers);
    const json = JSON.stringify(writeEpisode(traces.splice(0), sources.splice(0), note));
    return toUtf8(`${isMarked ? restoreIntegers(json) : json}\n`);
  };
  for await (const rollout of rollouts) {
    if (traces.length && !continuesEpisode(traces, rollout.trace)) yield takeLine();
    const { trace, marks } = rollout;
    traces.push(marks ? { ...trace, info: { ...trace.info, tokenloupe_marks: describeMarks(trace, marks) } } : trace);
    sources.push(readSource(rollout));
  }
  if (traces.length) yield takeLine();
};

function continuesEpisode(earlier: Trace[], trace: Trace): boolean {
  const { episode } = at(earlier, 0);
  if (episode.id === undefined) return episode === trace.episode;
  const inSameEpisode = (['id', 'env', 'group', 'task', 'step'] as const).every(
    (key) => episode[key] === trace.episode[key],
  );
  // The same trace again means that the episode was written twice.
  return inSameEpisode && !earlier.some(({ id }) => idAsWritten(id) === idAsWritten(trace.id));
}

/**
 * One verifiers v1 episode from its traces, of which there is at least one; `sources` go with them in order.
 * Absent fields are undefined, so the result is meant for `JSON.stringify`.
 */
export function writeEpisode(traces: Trace[], sources: Source[] = [], note?: ExportContext['note']): JsonObject {
  const first = at(traces, 0);
  const { id, env, group, errors } = first.episode;
  const { episode: source, trace: firstSource } = sources[0] ?? {};
  const isEmpty = traces.length === 1 && !firstSource && standsForEmptyEpisode(first);
  const envId = asString(dig(source, 'env', 'id')) ?? env;
  return {
    id: isEmpty ? first.id : (id ?? first.id),
    env: env === undefined ? undefined : { id: envId, name: envId === env ? undefined : env },
    task: writeTask(first, dig(source, 'task') ?? dig(firstSource, 'task')),
    group: group === undefined ? undefined : { id: group },
    run: writeRun(first.episode, dig(source, 'run') ?? dig(firstSource, 'run')),
    ok: traces.every((trace) => trace.ok),
    ...pick(source, 'ok', 'is_timeout'),
    errors: errors.map(writeError),
    traces: (isEmpty ? [] : traces).map((trace, position) =>
      writeTrace(trace, sources[position]?.trace, (change) => note?.(trace.id, change)),
    ),
  };
}

function standsForEmptyEpisode({ id, episode, agent, nodes, calls, errors, rewards, metrics }: Trace): boolean {
  const parts = [nodes, calls, errors, Object.keys(rewards), Object.keys(metrics)];
  const hasNoIdOfItsOwn = episode.id === undefined || idAsWritten(episode.id) === idAsWritten(id);
  return hasNoIdOfItsOwn && agent === undefined && parts.every((part) => !part.length);
}

/** Only a training run has a place for a step. */
function writeRun({ step, split }: Trace['episode'], source: unknown): JsonObject | undefined {
  const names = { id: '', ...pick(source, 'id', 'name') };
  if (step === undefined) return split === 'eval' ? { type: 'eval', ...names } : undefined;
  const type = split ?? 'train';
  return { type: 'train', ...names, work: { type, step, ...pick(dig(source, 'work'), 'policy') } };
}
