import { proxy } from 'comlink';
import { EXAMPLES } from '../../core/runs/examples';
import type { RunInfo, RunSource } from '../../core/runs/run-source';
import { api, json, request } from './api';
import { type DroppedRun, folderOf } from './dropped-files';
import { hasServer } from './environment';
import { queryClient, serverQuery } from './query-client';
import { reader } from './reader';
import { fetchRecord } from './responses';
import { type Tokenizer, tableAtHand } from './tokenizers';

export const recordUrl = (id: string, trace: string) =>
  api.runs[':run'].record.$url({ param: { run: encodeURIComponent(id) }, query: { trace } }).href;

function serverRun(id: string): RunSource {
  const run = api.runs[':run'];
  const param = { run: encodeURIComponent(id) };
  return {
    info: () => json(run.$get({ param })),
    rows: (order, offset, limit) => json(run.rows.$get({ param, query: { ...order, offset, limit } })),
    findRow: (trace, order) => json(run.row.$get({ param, query: { ...order, trace } })),
    matching: (filter) => json(run.matching.$get({ param, query: { filter } })),
    steps: (filter, plots = []) => json(run.steps.$get({ param, query: { filter, plots: JSON.stringify(plots) } })),
    breakdown: (by, filter, plots = []) =>
      json(run.breakdown.$get({ param, query: { by, filter, plots: JSON.stringify(plots) } })),
    previews: (traces) => json(run.previews.$get({ param, query: { traces: JSON.stringify(traces) } })),
    tasks: (filter) => json(run.tasks.$get({ param, query: { filter } })),
    search: (query, filter, from, tokenizer) =>
      json(run.search.$get({ param, query: { query, filter, from, tokenizer } })),
    async lendTokenizer(key, model, table) {
      await run.tokenizer.$put({ param, query: { key, model } }, { init: { body: table.slice() } });
    },
    findings: (filter) => json(run.findings.$get({ param, query: { filter } })),
    mismatch: (filter) => json(run.mismatch.$get({ param, query: { filter } })),
    mismatchTokens: (filter) => json(run['mismatch-tokens'].$get({ param, query: { filter } })),
    changes: (query) => json(run.changes.$get({ param, query })),
    check: (trace, tokenizer) => json(run.check.$get({ param, query: { trace, tokenizer } })),
    context: (trace, model) => json(run.context.$get({ param, query: { trace, model } })),
    notes: () => json(run.notes.$get({ param })),
    changeNotes: (change) => json(run.notes.$patch({ param, json: change })),
    recheck: async () => void (await run.recheck.$post({ param })),
    async trace(trace, tokenizer) {
      const response = await run.trace.$get({ param, query: { trace, tokenizer } });
      return response.status === 204 ? null : new Uint8Array(await response.arrayBuffer());
    },
    record: (trace) => fetchRecord(recordUrl(id, trace)),
  };
}

const workerRuns = new Map<string, RunSource>();

export const isInWorker = (id: string) => workerRuns.has(id);
export const sourceOf = (id: string) => workerRuns.get(id) ?? serverRun(id);

/** By run and key, the loans that were sent or are on their way. */
const loans = new Map<string, Promise<void>>();

/** Asks a run something with the key of the page's tokenizer, which is empty if the page has none. */
export async function withTokenizer<T>(
  runId: string,
  { status, vocabulary }: Pick<Tokenizer, 'status' | 'vocabulary'>,
  ask: (source: RunSource, key: string) => Promise<T>,
): Promise<T> {
  const source = sourceOf(runId);
  if (!vocabulary || status?.state !== 'ready') return ask(source, '');
  const key = status.tableUrl;
  const loan = `${runId} ${key}`;
  const attempt = async () => {
    if (!loans.has(loan)) loans.set(loan, source.lendTokenizer(key, undefined, vocabulary.table));
    await loans.get(loan);
    return ask(source, key);
  };
  // A run keeps only its last few loans, and none over a restart.
  return attempt().catch(() => {
    loans.delete(loan);
    return attempt();
  });
}

/** Returns the new run's id. The files are read where they lie and never leave the browser. */
export async function openInWorker({ folder, ...spec }: DroppedRun, givenId?: string): Promise<string> {
  const settings = (await queryClient.ensureQueryData(serverQuery).catch(() => null))?.checks ?? {};
  const run = await reader().open({ ...spec, id: givenId }, proxy(folder), settings, proxy(tableAtHand));
  const id = await run.id;
  workerRuns.set(id, run);
  return id;
}

async function openExamples(): Promise<void> {
  for (const { id, name, traces, configs, example } of EXAMPLES.filter((run) => !workerRuns.has(run.id))) {
    const files = [...traces, ...configs];
    const fetched = await Promise.all(files.map(async (path) => [path, await (await request(path)).blob()] as const));
    await openInWorker({ name, example, files, folder: folderOf(new Map(fetched)) }, id);
  }
}

export const listWorkerRuns = () => Promise.all(Array.from(workerRuns.values(), (run) => run.info()));

/** A browser does not say where a dropped folder is, so a number has to tell it from others of its name. */
function withDistinctNames(runs: RunInfo[]): RunInfo[] {
  const taken = new Set<string>();
  return runs.map((run) => {
    let { name } = run;
    for (let number = 2; taken.has(name); number++) name = `${run.name} (${number})`;
    taken.add(name);
    return { ...run, name };
  });
}

export async function listRuns(): Promise<RunInfo[]> {
  if (!hasServer) await openExamples();
  const served = hasServer ? await json(api.runs.$get()) : [];
  return withDistinctNames([...served, ...(await listWorkerRuns())]);
}
