// Vite bundles each worker alone, so the first page would fetch zod and the trace model twice. This builds the trace
// reader as a second entry of the page, with the code that both need in one file.
import { resolve } from 'node:path';
import { normalizePath, type Plugin, type Rolldown } from 'vite';

const pathOf = (file: string) => normalizePath(resolve('src/web', file));
const PAGE = pathOf('main.tsx');
const WORKER = pathOf('data/reader.worker.ts');

function replaced(code: string, from: string, to: string): string {
  if (!code.includes(from)) throw new Error(`The trace reader cannot be built: "${from}" was not found.`);
  return code.replace(from, to);
}

export function readerWorker(): Plugin {
  let inPage = new Set<string>();
  let inWorker = new Set<string>();
  let everInWorker = new Set<string>();
  // Without these groups, each set of lazy pages that shares a module would get a file for it, and small files compress badly.
  // A module goes to the first group that takes it. The worker must never import `page`, which needs a document.
  const groups: Rolldown.CodeSplittingGroup[] = [
    { name: 'common', tags: ['$initial'], test: (id) => everInWorker.has(id) && inPage.has(id) },
    { name: 'formats', test: (id) => inWorker.has(id) && id !== WORKER },
    { name: 'page', tags: ['$initial'], test: (id) => !everInWorker.has(id) && id !== PAGE && !id.endsWith('.html') },
  ];
  return {
    name: 'reader-worker',
    apply: 'build',
    enforce: 'pre',
    config: () => ({ build: { rolldownOptions: { output: { codeSplitting: { groups } } } } }),
    transform: {
      filter: { id: [/\/web\/data\/reader\.ts$/, /vite\/preload-helper/] },
      handler(code, id) {
        if (id.includes('preload-helper')) {
          // It wraps every `import()`, and expects a page.
          const guarded = replaced(code, 'deps.length > 0', 'deps.length > 0 && globalThis.document');
          return replaced(guarded, 'window.dispatchEvent', 'globalThis.dispatchEvent');
        }
        const file = this.emitFile({ type: 'chunk', id: WORKER, name: 'reader.worker' });
        return replaced(code, "new URL('./reader.worker.ts', import.meta.url)", `import.meta.ROLLUP_FILE_URL_${file}`);
      },
    },
    buildEnd() {
      const imported = (entry: string, lazily = false) => {
        const found = new Set([entry]);
        for (const id of found) {
          const { importedIds = [], dynamicallyImportedIds = [] } = this.getModuleInfo(id) ?? {};
          for (const next of lazily ? [...importedIds, ...dynamicallyImportedIds] : importedIds) found.add(next);
        }
        return found;
      };
      inPage = imported(PAGE);
      inWorker = imported(WORKER);
      everInWorker = imported(WORKER, true);
    },
  };
}
