import { joinPath } from '../../support/decode';
import { asArray, asNumber, asString, dig } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import { ellipsis } from '../../support/words';
import { type Episode, emptyTrace } from '../../trace/trace';
import type { ImportedRecord, Importer } from '../importer';
import { foldAnnotations } from '../prime-rl/annotations';
import { splitOf } from '../shared/episode';
import { Problems } from '../shared/problems';
import { readErrors } from './calls';
import { readTrace } from './trace';

export const verifiersEpisode: Importer = {
  id: 'verifiers-episode',
  recognises: (record) => Array.isArray(dig(record, 'traces')),
  read(record, fallbackId, related) {
    const wireTraces = asArray(dig(record, 'traces'));
    const problems = new Problems();
    const episode = readEpisode(record, wireTraces[0]);
    episode.errors = problems.optional(dig(record, 'errors'), (errors) => readErrors(errors, 'errors')) ?? [];
    const failedAsWhole = failedAfterItsAgents(record, episode);
    const result: ImportedRecord = { traces: [], skipped: [] };
    wireTraces.forEach((wire, position) => {
      try {
        const trace = foldAnnotations(
          readTrace(wire, joinPath('traces', position), episode, `${fallbackId}.${position}`),
          dig(wire, 'info'),
          related,
        );
        if (failedAsWhole) trace.ok = false;
        if (problems.found.length) trace.problems = [...problems.found, ...trace.problems];
        result.traces.push(trace);
      } catch (error) {
        if (!(error instanceof ShapeError)) throw error;
        result.skipped.push(error.message);
      }
    });
    if (!wireTraces.length) {
      const ok = dig(record, 'ok') === true;
      result.emptyEpisode = { ...emptyTrace(episode.id ?? fallbackId), episode, ok, problems: problems.found };
    }
    return result;
  },
};

/** An environment's own code can fail or time out around agents that ended well, leaving their rewards unfinished. */
function failedAfterItsAgents(record: unknown, { errors }: Episode): boolean {
  if (dig(record, 'ok') !== false || !errors.length) return false;
  return asArray(dig(record, 'traces')).every((trace) => dig(trace, 'ok') === true);
}

/** Before episodes existed, each line was one trace. */
export const verifiersTrace: Importer = {
  id: 'verifiers-trace',
  recognises: (record) => Array.isArray(dig(record, 'nodes')),
  read(record, fallbackId, related) {
    const episode = readEpisode(undefined, record);
    return {
      traces: [foldAnnotations(readTrace(record, '', episode, fallbackId), dig(record, 'info'), related)],
      skipped: [],
    };
  },
};

/** Task, group and step have moved between the trace, its `info` and the episode over time. */
function readEpisode(episode: unknown, trace: unknown): Episode {
  const task = dig(episode, 'task') ?? dig(trace, 'task');
  const data = dig(task, 'data') ?? task;
  const run = dig(episode, 'run') ?? dig(trace, 'run');
  const onTrace = (key: string) => dig(trace, key) ?? dig(trace, 'info', key);
  const label = (value: unknown) => asString(value) || asNumber(value)?.toString();

  const env = label(
    dig(episode, 'env', 'name') ?? dig(episode, 'env', 'id') ?? dig(episode, 'env') ?? onTrace('env_name'),
  );
  const step = asNumber(dig(run, 'work', 'step') ?? dig(run, 'step') ?? dig(trace, 'info', 'dispatch', 'step'));
  const kind = asString(dig(run, 'work', 'type') ?? dig(run, 'type') ?? dig(trace, 'info', 'kind'));
  const idx = label(dig(data, 'idx'));
  const sameTask = label(dig(task, 'key')) ?? idx;
  const prompt = asString(dig(data, 'prompt'));
  return {
    id: asString(dig(episode, 'id')),
    errors: [],
    env,
    step,
    split: splitOf(kind),
    // Task numbers start again in each environment, and a task can come round again in a later step.
    group: label(dig(episode, 'group', 'id') ?? onTrace('group_id')) ?? (sameTask && [env, step, sameTask].join('/')),
    task:
      label(dig(data, 'name')) ?? (asString(dig(data, 'id')) || (idx ? `task ${idx}` : prompt && ellipsis(prompt, 60))),
  };
}
