import type { RolloutFacts, SharedFinding } from '../../core/checks/check';
import { NotCheckedTally } from '../../core/checks/explain';
import { RunCheck, rolloutsOf } from '../../core/checks/run-check';
import { SMALL_RUN_BYTES } from '../../core/runs/indexer';
import { measureAll } from '../../core/runs/measure-all';
import { measurerWith, type Rollout } from '../../core/runs/measurer';
import type { RunIndex } from '../../core/runs/run-index';
import { errorText } from '../../core/support/words';
import { type CheckerOptions, createChecker } from './checker';
import { startThreads } from './threads';

export interface CheckListener {
  onFinding(finding: SharedFinding, step: number | undefined): Promise<void>;
  onUnreadable(cause: string): void;
  onProgress(done: number, total: number): void;
}

/** Reports the findings of the rollouts `ids`. The rest of their steps is read too, so that they are judged as in the whole run. */
export async function checkRun(
  run: RunIndex,
  ids: string[],
  options: CheckerOptions,
  workerFile: string,
  { onFinding, onUnreadable, onProgress }: CheckListener,
) {
  const selected = new Set(ids);
  const toRead = run.withPeers(ids);
  const rollouts: RolloutFacts[] = [];
  const steps = new Map<string, number | undefined>();
  const tally = new NotCheckedTally();
  const { settings, bytesTotal } = await run.info();
  const load = async (id: string, into?: Uint8Array): Promise<Rollout> => {
    const record = await run.savedRecord(id, into);
    if (!record) throw new Error(`${id} is no longer in the run`);
    return [record, id, settings];
  };
  const threads = bytesTotal < SMALL_RUN_BYTES ? [] : startThreads(workerFile, options, true);
  for await (const [, result] of measureAll(toRead, load, measurerWith(createChecker(options, true)), threads)) {
    if ('error' in result) onUnreadable(errorText(result.error));
    if ('error' in result || !result.checked) continue;
    const { findings, notChecked, ...rollout } = result.checked;
    const { id } = rollout.facts;
    onProgress(rollouts.push(rollout), toRead.length);
    if (!selected.has(id)) continue;
    steps.set(id, rollout.step);
    tally.add(notChecked);
    for (const finding of findings) await onFinding(finding, rollout.step);
  }

  const whole = new RunCheck(rollouts, options.settings);
  for (const finding of whole.findings) {
    const [trace, ...also] = rolloutsOf(finding).filter((id) => selected.has(id));
    if (trace !== undefined) await onFinding({ ...finding, trace, also }, steps.get(trace));
  }
  tally.add(whole.notChecked, steps.size);
  const diagnoses = whole.diagnosesOf((id) => selected.has(id));
  return { checked: steps.size, notChecked: tally.list(), diagnoses, whole };
}
