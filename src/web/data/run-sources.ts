import { proxy } from 'comlink';
import { EXAMPLES } from '../../core/runs/examples';
import { type RunInfo, type RunSource, SOURCE_METHODS } from '../../core/runs/run-source';
import { api, json, request } from './api';
import type { NamedFile } from './dropped-run';
import { hasServer } from './environment';
import { queryClient, serverQuery } from './query-client';
import { reader } from './reader';
import { tableAtHand } from './tokenizers';

function serverRun(id: string): RunSource {
  const run = api.runs[':run'];
  const param = { run: encodeURIComponent(id) };
  return {
    info: () => json(run.$get({ param })),
    rows: (order, offset, limit) => json(run.rows.$get({ param, query: { ...order, offset, limit } })),
    place: (trace, order) => json(run.place.$get({ param, query: { ...order, trace } })),
    matching: (filter) => json(run.matching.$get({ param, query: { filter } })),
    steps: (filter) => json(run.steps.$get({ param, query: { filter } })),
    tasks: (filter) => json(run.tasks.$get({ param, query: { filter } })),
    search: (query, filter, from) => json(run.search.$get({ param, query: { query, filter, from } })),
    findings: (filter) => json(run.findings.$get({ param, query: { filter } })),
    check: (trace) => json(run.check.$get({ param, query: { trace } })),
    context: (trace, model) => json(run.context.$get({ param, query: { trace, model } })),
    recheck: async () => void (await run.recheck.$post({ param })),
    async record(trace) {
      const response = await run.record.$get({ param, query: { trace } });
      const place = response.headers.get('x-record-place');
      return place
        ? { ...JSON.parse(decodeURIComponent(place)), bytes: new Uint8Array(await response.arrayBuffer()) }
        : null;
    },
  };
}

const workerRun = (id: string) =>
  Object.fromEntries(
    SOURCE_METHODS.map((method) => [method, (...args: unknown[]) => reader.ask(id, method, args)]),
  ) as unknown as RunSource;

const workerRuns = new Set<string>();
const DROPPED = 'dropped-';

export const isInWorker = (id: string) => workerRuns.has(id) || id.startsWith(DROPPED);
export const sourceOf = (id: string) => (isInWorker(id) ? workerRun(id) : serverRun(id));

async function open(id: string, name: string, files: NamedFile[], example?: RunInfo['example']): Promise<void> {
  const settings = (await queryClient.ensureQueryData(serverQuery).catch(() => null))?.checks ?? {};
  await reader.open({ id, name, files, example, settings }, proxy(tableAtHand));
}

/** Returns the new run's id. The files are read where they lie and never leave the browser. */
export async function openInWorker(files: NamedFile[]): Promise<string> {
  const id = `${DROPPED}${workerRuns.size + 1}`;
  const tops = new Set(files.map(({ path }) => path.split('/')[0]));
  const [first = 'Dropped files'] = tops;
  await open(id, tops.size > 1 ? `${first} and ${tops.size - 1} more` : first, files);
  workerRuns.add(id);
  return id;
}

async function openExamples(): Promise<void> {
  for (const { id, name, traces, configs, example } of EXAMPLES.filter((run) => !workerRuns.has(run.id))) {
    const files = await Promise.all(
      [...traces, ...configs].map(async (path) => ({ path, blob: await (await request(path)).blob() })),
    );
    await open(id, name, files, example);
    workerRuns.add(id);
  }
}

export const listWorkerRuns = () => Promise.all([...workerRuns].map((id) => workerRun(id).info()));

export async function listRuns(): Promise<RunInfo[]> {
  if (!hasServer) await openExamples();
  const served = hasServer ? await json(api.runs.$get()) : [];
  return [...served, ...(await listWorkerRuns())];
}
