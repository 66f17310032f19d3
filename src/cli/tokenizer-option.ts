import { type FindModel, type OpenedTrace, openTraces } from '../core/runs/open-trace';
import type { RunSource } from '../core/runs/run-source';
import { memoised } from '../core/support/lists';
import { byteSize } from '../core/support/words';
import { templateNoteOf } from '../core/template/recognise';
import type { Vocabulary } from '../core/tokenizer/vocabulary';
import { createChecker } from '../server/checks/checker';
import type { Workspace } from '../server/start';
import { createFinder } from '../server/tokenizers/finder';
import { UsageError } from '../server/usage-error';
import { type CommonOptions, workspaceOf } from './options';
import { showProgress, warn } from './terminal';

/** A tokenizer only sharpens what the commands say, so one that was not asked for is never downloaded. */
export const modelFinder = memoised(async (options: CommonOptions): Promise<FindModel> => {
  const workspace = workspaceOf(options);
  if (!options.tokenizer) return createChecker({ ...workspace, settings: {} }, true).findModel;
  const vocabulary = await loadNamedTokenizer(options.tokenizer, workspace);
  return async () => ({ vocabulary });
});

export function warnOfMismatch({ trace, mismatch }: OpenedTrace, { tokenizer }: CommonOptions): void {
  if (mismatch && tokenizer) warn(`Trace ${trace.id}: the tokenizer does not match (${mismatch}), so it is not used.`);
}

/** Settles once the tokenizer is loaded. The traces are read as they are reached. */
export async function openSelected(run: RunSource, ids: string[], options: CommonOptions) {
  const traces = openTraces(run, await run.info(), ids, await modelFinder(options));
  return (async function* () {
    for await (const opened of traces) {
      if ('trace' in opened) warnOfMismatch(opened, options);
      yield opened;
    }
  })();
}

/** A tokenizer that the user asked for by name must exist. */
export async function loadNamedTokenizer(name: string, workspace: Workspace): Promise<Vocabulary> {
  const onProgress = (received: number, total: number | undefined) =>
    showProgress(`Downloading the tokenizer: ${byteSize(received)}${total ? ` of ${byteSize(total)}` : ''}`);
  const found = await createFinder(workspace).find(name, { mayBePath: true, mayDownload: true, onProgress });
  showProgress('');
  if ('reasons' in found) throw new UsageError(`--tokenizer ${name}: ${found.reasons.join('; ')}`);
  const { problem } = templateNoteOf(found.vocabulary);
  if (problem) warn(`--tokenizer ${name}: its chat template is not used (${problem}).`);
  return found.vocabulary;
}
