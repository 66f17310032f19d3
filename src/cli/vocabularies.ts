import type { RunSettings } from '../core/runs/run-source';
import { byteSize } from '../core/support/words';
import { findMismatch } from '../core/text/fit';
import { tokenizerNameOf } from '../core/tokenizer/status';
import type { Vocabulary } from '../core/tokenizer/vocabulary';
import type { Trace } from '../core/trace/trace';
import type { Workspace } from '../server/start';
import { createFinder } from '../server/tokenizers/finder';
import { UsageError } from '../server/usage-error';
import { type CommonOptions, workspaceOf } from './options';
import { showProgress, warn } from './terminal';

/** A tokenizer only sharpens what the commands say, so one that was not asked for is never downloaded. */
export async function vocabularies(options: CommonOptions, settings: RunSettings) {
  const workspace = workspaceOf(options);
  const chosen = options.tokenizer ? await loadNamedTokenizer(options.tokenizer, workspace) : undefined;
  const finder = createFinder(workspace);
  const byName = new Map<string, Vocabulary | undefined>();
  return async (trace: Trace): Promise<Vocabulary | undefined> => {
    const name = tokenizerNameOf(trace, settings);
    if (!chosen && name && !byName.has(name)) {
      const found = await finder.find(name, { mayBePath: true, mayDownload: false });
      byName.set(name, 'vocabulary' in found ? found.vocabulary : undefined);
    }
    const vocabulary = chosen ?? byName.get(name ?? '');
    const mismatch = vocabulary && findMismatch(trace, vocabulary);
    if (mismatch && chosen) warn(`Trace ${trace.id}: the tokenizer does not match (${mismatch}), so it is not used.`);
    return mismatch ? undefined : vocabulary;
  };
}

/** A tokenizer that the user asked for by name must exist. */
export async function loadNamedTokenizer(name: string, workspace: Workspace): Promise<Vocabulary> {
  const onProgress = (received: number, total: number | undefined) =>
    showProgress(`Downloading the tokenizer: ${byteSize(received)}${total ? ` of ${byteSize(total)}` : ''}`);
  const found = await createFinder(workspace).find(name, { mayBePath: true, mayDownload: true, onProgress });
  showProgress('');
  if ('reasons' in found) throw new UsageError(`--tokenizer ${name}: ${found.reasons.join('; ')}`);
  return found.vocabulary;
}
