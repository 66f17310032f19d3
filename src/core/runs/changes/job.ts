import { at, sum } from '../../support/lists';
import { count, ellipsis, integer } from '../../support/words';
import { offsetOfCharacter, sampledTexts, toolsCalled } from '../../text/sampled-text';
import type { OpenedTrace } from '../open-trace';
import { patterns, rankChanges } from './rank';
import type { ChangeExample, Feature, RunChanges } from './result';
import { groupsToRead, type Rollout, readRollout, type ScannedRun, type Scope, type Side } from './sample';

/** Time and memory stay the same however large the run is. */
const MOST_READ = { rollouts: 20_000, characters: 16e6 };
const FIRST_RESULTS_AT = 0.1;
/** The share of the progress that reading takes. */
const READING = 0.7;
const SLICE_MS = 200;
const CONTEXT_LENGTH = 60;

function placeOf({ trace, vocabulary }: OpenedTrace, feature: Feature): Partial<ChangeExample> {
  for (const sampled of sampledTexts(trace, vocabulary)) {
    const { node, text = '', fromTokens } = sampled;
    const isCall = feature.kind === 'tool' && toolsCalled(trace, vocabulary, [sampled]).includes(feature.feature);
    const found = patterns.get(feature)?.exec(text);
    if (!found && !isCall) continue;
    const [start, match] = found ? [found.index, found[0]] : [text.lastIndexOf(feature.feature), feature.feature];
    if (start < 0) return { node };
    return {
      node,
      offset: fromTokens ? offsetOfCharacter(at(trace.nodes, node), start, vocabulary) : undefined,
      before:
        start > CONTEXT_LENGTH
          ? `…${text.slice(start - CONTEXT_LENGTH, start).replace(/^[\udc00-\udfff]/, '')}`
          : text.slice(0, start),
      match,
      after: ellipsis(text.slice(start + match.length), CONTEXT_LENGTH),
    };
  }
  return {};
}

async function placeExamples(features: Feature[], sides: Side[]): Promise<void> {
  for (const feature of features.filter(({ kind }) => kind === 'phrase' || kind === 'tool'))
    for (const example of feature.examples)
      for await (const opened of at(sides, example.side).run.open([example.trace]))
        if ('trace' in opened) Object.assign(example, placeOf(opened, feature));
}

export const noChangesYet = (progress: number): RunChanges => ({
  progress,
  scope: '',
  otherRuns: [],
  rollouts: 0,
  read: 0,
  groups: 0,
  tried: 0,
  steps: [],
  notes: [],
  changes: { rows: [], more: 0 },
  reinforced: { rows: [], more: 0, basis: 'advantage', from: null, to: null, groups: 0 },
});

/** Reads a sample of the rollouts and ranks what changed. It gives its best answer a few times a second, the whole one last. */
export async function* findChanges({ sides, ...scope }: Scope): AsyncGenerator<RunChanges> {
  const rollouts = sum(sides, ({ rows }) => rows.length);
  const metrics = sides.flatMap(({ run }) => run.table.metrics);
  const read: Rollout[] = [];
  const unread: string[] = [];
  let answer: RunChanges = { ...noChangesYet(0), ...scope, rollouts };
  let sliceStart = performance.now();

  function* report(progress: number) {
    if (performance.now() - sliceStart < SLICE_MS) return;
    yield { ...answer, progress };
    sliceStart = performance.now();
  }

  async function* rank(progressAfter: (pauses: number) => number) {
    const decoded = read.filter(({ isUndecoded }) => !isUndecoded);
    const lacksText = decoded.length < read.length / 2;
    const used = lacksText ? read.map((rollout) => ({ ...rollout, texts: [] })) : decoded;
    const work = rankChanges({ rollouts: used, isCompared: sides.length > 1, scope: scope.scope, metrics });
    let step = work.next();
    for (let pauses = 0; !step.done; step = work.next()) yield* report(progressAfter(++pauses));
    const { changes, reinforced, notes } = step.value;
    await placeExamples([...changes.rows, ...reinforced.rows], sides);

    const noText =
      'The replies are only ids, and no tokenizer that fits them was found, so phrases were not looked at.';
    for (const ranking of lacksText ? [changes, reinforced] : [])
      if (!ranking.rows.length) ranking.cannotTell ??= noText;
    const reached = read.length + unread.length;
    const own = [
      reached < rollouts &&
        `A random sample of groups was read: ${integer(reached)} of ${count(rollouts, 'rollout')}. The figures are those of the sample.`,
      unread.length > 0 && `${count(unread.length, 'rollout')} could not be read. The first: ${unread[0]}`,
      lacksText && noText,
      used.length < read.length &&
        `Left out for having ids that nothing decodes: ${count(read.length - used.length, 'rollout')}.`,
    ].filter((note) => note !== false);
    answer = { ...answer, ...step.value, read: used.length, notes: [...scope.notes, ...own, ...notes] };
  }

  let characters = 0;
  let hasFirstResults = false;
  for (const { run, side, group, ids } of groupsToRead(sides)) {
    const spent = Math.max(read.length / MOST_READ.rollouts, characters / MOST_READ.characters);
    const done = Math.max(spent, read.length / rollouts);
    if (spent >= 1) break;
    if (!hasFirstResults && spent >= FIRST_RESULTS_AT && done < 0.5) {
      hasFirstResults = true;
      yield* rank(() => READING * done);
      yield { ...answer, progress: READING * done };
    }
    for await (const opened of run.open(ids)) {
      if ('error' in opened) unread.push(opened.error);
      else {
        const rollout = readRollout(opened, run, side, group);
        read.push(rollout);
        characters += sum(rollout.texts, ({ length }) => length);
      }
      yield* report(READING * done);
    }
  }
  yield* rank((pauses) => 1 - (1 - READING) / (1 + pauses / 60));
  yield { ...answer, progress: 1 };
}

const JOBS_KEPT = 4;

/** The scans of one run. Each goes on only while it is asked for, and its answer is kept until its rows change. */
export class ChangeJobs {
  private readonly jobs = new Map<string, { rows: string; steps: AsyncGenerator<RunChanges>; last?: RunChanges }>();

  async advance(key: string, findScope: () => Promise<Scope>): Promise<RunChanges> {
    let job = this.jobs.get(key);
    // A run that grows would otherwise never be finished.
    if (!job || job.last?.progress === 1) {
      const scope = await findScope();
      const rows = scope.sides.map(({ run, rows }) => fingerprintOf(run, rows)).join();
      job = this.jobs.get(key);
      if (job?.rows !== rows) job = { rows, steps: findChanges(scope) };
      this.jobs.delete(key);
      this.jobs.set(key, job);
      for (const old of [...this.jobs.keys()].slice(0, -JOBS_KEPT)) this.jobs.delete(old);
    }
    try {
      const next = await job.steps.next();
      if (!next.done) job.last = next.value;
      if (job.last?.progress === 1) await job.steps.return(undefined);
      else if (next.done) throw new Error('The scan for changes stopped before its end.');
      return job.last ?? noChangesYet(0);
    } catch (error) {
      this.jobs.delete(key);
      throw error;
    }
  }

  forget = () => this.jobs.clear();
}

const fingerprintOf = ({ table }: ScannedRun, rows: number[]) =>
  rows.reduce((hash, row) => (Math.imul(hash, 31) + row + 7919 * table.number('version', row)) | 0, rows.length);
