import { proxy } from 'comlink';
import { EXAMPLES } from '../../core/runs/examples';
import { type RunInfo, type RunSource, SOURCE_METHODS } from '../../core/runs/run-source';
import { getJson, request, sendJson } from './api';
import type { NamedFile } from './dropped-run';
import { hasServer } from './environment';
import { queryClient, serverQuery } from './query-client';
import { reader } from './reader';
import { tableAtHand } from './tokenizers';

function serverRun(id: string): RunSource {
  const base = `api/runs/${encodeURIComponent(id)}`;
  return {
    info: () => getJson(base),
    rows: (order, offset, limit) => getJson(`${base}/rows`, { ...order, offset, limit }),
    place: (trace, order) => getJson(`${base}/place`, { ...order, trace }),
    matching: (filter) => getJson(`${base}/matching`, { filter }),
    steps: (filter) => getJson(`${base}/steps`, { filter }),
    tasks: (filter) => getJson(`${base}/tasks`, { filter }),
    search: (query, filter, from) => getJson(`${base}/search`, { query, filter, from }),
    findings: (filter) => getJson(`${base}/findings`, { filter }),
    check: (trace) => getJson(`${base}/check`, { trace }),
    context: (trace, model = '') => getJson(`${base}/context`, { trace, model }),
    recheck: () => sendJson('POST', `${base}/recheck`),
    async record(trace) {
      const response = await request(`${base}/record?${new URLSearchParams({ trace })}`);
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

export async function listRuns(): Promise<RunInfo[]> {
  if (!hasServer) await openExamples();
  const served = hasServer ? await getJson<RunInfo[]>('api/runs') : [];
  return [...served, ...(await Promise.all([...workerRuns].map((id) => workerRun(id).info())))];
}
