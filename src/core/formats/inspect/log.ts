import { joinPath } from '../../support/decode';
import { asArray, asString, dig, isObject } from '../../support/json';
import type { Trace, TraceError } from '../../trace/trace';
import type { Importer } from '../importer';
import { episodeOf, groupOf } from '../shared/episode';
import { Fields, hasArrays, hasKeys, labelOf, listOf, readEach } from '../shared/fields';
import { Problems } from '../shared/problems';
import { TraceBuilder } from '../shared/trace-builder';
import { addModelEvent, finishReasonOf, modelEventsOf } from './events';
import { SampleMessages } from './messages';
import { readScores } from './scores';

/** The header of a run that has not ended has a `plan` but no `status`. */
const isLog = (record: unknown) =>
  isObject(dig(record, 'eval')) &&
  (hasKeys(record, 'status') || hasKeys(record, 'plan') || hasKeys(dig(record, 'eval'), 'task', 'model'));

/** The header and then the samples of a `.eval` file. */
function entriesOfLog(names: string[]): string[] | undefined {
  const header = ['header.json', '_journal/start.json'].find((name) => names.includes(name));
  if (!header) return undefined;
  const samples = names.filter((name) => /^samples\/[^/]+\.json$/.test(name));
  if (!samples.length && names.some((name) => name.startsWith('samples/')))
    throw new Error(
      'this Inspect log has a folder for each sample, which cannot be read; convert it with "inspect log convert --to json"',
    );
  return [header, ...samples];
}

/** A whole Inspect log, or the header of one whose samples follow as records of their own. */
export const inspectLog: Importer = {
  id: 'inspect-log',
  recognises: isLog,
  document: { opening: /^[^{]*\{\s*"version":\s*\d+,\s*"status":/, recordsKey: 'samples' },
  archive: { name: 'an Inspect log', entries: entriesOfLog },
  read(record, fallbackId) {
    const samples = asArray(dig(record, 'samples'));
    if (!samples.length) return { traces: [], skipped: [], belongsTo: 'file' };
    return readEach(samples, (sample, position) =>
      readSample(sample, joinPath('samples', position), `${fallbackId}.${position}`, dig(record, 'eval')),
    );
  },
};

export const inspectSample: Importer = {
  id: 'inspect-sample',
  recognises: (record) =>
    hasKeys(record, 'id', 'epoch', 'input') && (hasArrays(record, 'messages') || hasArrays(record, 'events')),
  read: (record, fallbackId, related) => ({
    traces: readSample(record, '', fallbackId, dig(related.findLast(isLog), 'eval')),
    skipped: [],
  }),
};

const LIMITS = new Map([
  ['message', 'max_turns'],
  ['turn', 'max_turns'],
  ['token', 'max_total_tokens'],
  ['context', 'context_length'],
]);

/** The solver's trace, and then one for the graders if any scorer called a model. */
function readSample(value: unknown, path: string, fallbackId: string, evaluation: unknown): Trace[] {
  const sample = new Fields(value, path, new Problems());
  const messages = new SampleMessages(sample);
  const transcript = listOf(messages.message)(sample.wire.messages ?? [], sample.pathOf('messages'));
  const events = modelEventsOf(sample);
  const model = asString(dig(evaluation, 'model') ?? dig(value, 'output', 'model'));
  const replay = (calls: Fields[]) => {
    const builder = new TraceBuilder();
    const wasRead = sample.problems.optional(calls, () => {
      for (const call of calls) addModelEvent(builder, call, messages);
      return calls.length > 0;
    });
    return wasRead ? builder : undefined;
  };

  let solver = replay(events.solver);
  if (solver) solver.addEnding(transcript);
  else {
    solver = new TraceBuilder();
    for (const [position, message] of transcript.entries()) {
      // Examples in the dataset's own input were not sampled.
      if (dig(value, 'messages', position, 'source') === 'input') solver.add(message);
      else solver.addTranscript([message], { model });
    }
    solver.setLastFinishReason(finishReasonOf(dig(value, 'output', 'choices', 0)));
  }
  const graders = replay(events.scorer);

  // `id` is the dataset's, and is the same in every epoch and every run.
  const id = sample.label('uuid') ?? fallbackId;
  const env = asString(dig(evaluation, 'task'));
  const task = `sample ${sample.label('id') ?? id}`;
  const episode = episodeOf({
    id,
    env,
    task,
    split: 'eval',
    group: groupOf(env, labelOf(dig(evaluation, 'task_id')), task),
  });
  const errors = readError(sample.wire.error);
  const limit = asString(dig(value, 'limit', 'type'));
  const built = solver.build(id);
  const trace: Trace = {
    ...built,
    ...readScores(sample.wire.scores),
    episode,
    model: built.model ?? model,
    ok: !errors.length,
    errors,
    stopCondition: limit && (LIMITS.get(limit) ?? `${limit}_limit`),
    problems: sample.problems.found,
  };
  return graders ? [trace, { ...graders.build(`${id}.scorer`), episode, agent: 'scorer', trainable: false }] : [trace];
}

function readError(error: unknown): TraceError[] {
  if (!error) return [];
  const message = asString(dig(error, 'message') ?? error) ?? '';
  return [{ type: /^(\w+)\(/.exec(message)?.[1] ?? 'Error', message, traceback: asString(dig(error, 'traceback')) }];
}
