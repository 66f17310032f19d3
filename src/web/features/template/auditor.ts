import type { Remote } from 'comlink';
import { connectWorker } from '../../data/worker';
import type { PageAuditor } from './audit.worker';
import { keptTokenizer, useDraft } from './draft';

/** Each render is bounded too, but an audit makes hundreds. */
const MOST_SECONDS = 30;

function start() {
  const worker = new Worker(new URL('./audit.worker.ts', import.meta.url), { type: 'module' });
  return { worker, ...connectWorker<PageAuditor>(worker, 'The audit'), tokenizers: new Set<string>() };
}

let running: ReturnType<typeof start> | undefined;
let last: Promise<unknown> = Promise.resolve();

async function run<T>(tokenizer: string | undefined, work: (auditor: Remote<PageAuditor>) => Promise<T>): Promise<T> {
  running ??= start();
  const { worker, remote, calls, tokenizers } = running;
  const { a, b } = useDraft.getState();
  for (const key of tokenizers) {
    if ([tokenizer, a.tokenizer, b?.tokenizer].includes(key)) continue;
    tokenizers.delete(key);
    await remote.dropTokenizer(key);
  }
  if (tokenizer && !tokenizers.has(tokenizer)) {
    await remote.loadTokenizer(tokenizer, await keptTokenizer(tokenizer));
    tokenizers.add(tokenizer);
  }
  const timer = setTimeout(() => {
    worker.terminate();
    running = undefined;
    calls.fail(new Error(`The template was stopped after ${MOST_SECONDS} s.`));
  }, MOST_SECONDS * 1000);
  return work(remote).finally(() => clearTimeout(timer));
}

/** Takes turns, so that the limit counts one template's time alone, and an outdated edit is never audited. */
export function withAuditor<T>(
  tokenizer: string | undefined,
  signal: AbortSignal,
  work: (auditor: Remote<PageAuditor>) => Promise<T>,
): Promise<T> {
  const result = last.then(() => {
    signal.throwIfAborted();
    return run(tokenizer, work);
  });
  last = result.catch(() => undefined);
  return result;
}
