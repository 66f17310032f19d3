import type { Query, QueryClient, QueryFilters } from '@tanstack/react-query';
import type { RunInfo } from '../../core/runs/run-source';

/** The keys of everything that can change while it is shown. */
export const keys = {
  runs: ['runs'],
  recordings: ['recordings'],
  /** An answer about a run, which any change to the run outdates. */
  run: (runId: string | undefined, ...question: unknown[]) => ['run', runId, ...question],
  /** A trace or something made from it, which only a change to its record outdates. */
  trace: (runId: string | undefined, traceId: string, ...part: unknown[]) => ['trace', runId, traceId, ...part],
};

/** These traces, in whichever run they were asked for. */
export const tracesNamed = (ids: unknown[]): QueryFilters => ({
  predicate: ({ queryKey: [kind, _run, id] }) => kind === 'trace' && ids.includes(id),
});

const waiting = new WeakSet<Query>();

/**
 * Fetches outdated queries again. One in flight finishes first: a run being read changes faster than a large answer
 * comes, so none would be shown if each change cancelled it. All the changes meanwhile cost one more fetch.
 */
export function refresh(client: QueryClient, filters: QueryFilters): void {
  for (const query of client.getQueryCache().findAll(filters)) {
    if (waiting.has(query)) continue;
    waiting.add(query);
    const again = () => {
      waiting.delete(query);
      void client.invalidateQueries({ predicate: (each) => each === query }, { cancelRefetch: false });
    };
    Promise.resolve(query.promise).then(again, again);
  }
}

declare module '@tanstack/react-query' {
  interface Register {
    /** Reading a trace is costly, so its query is first asked whether the record has changed. */
    queryMeta: { hasChanged?(): Promise<boolean> };
  }
}

/** Refreshes what was asked of each run that differs between two listings. */
export function refreshChangedRuns(client: QueryClient, before: RunInfo[], now: RunInfo[]): void {
  for (const { id, revision } of now) {
    if (before.find((run) => run.id === id)?.revision === revision) continue;
    refresh(client, { queryKey: keys.run(id) });
    for (const query of client.getQueryCache().findAll({ queryKey: ['trace', id] })) {
      if (!query.isActive()) query.invalidate();
      else void query.meta?.hasChanged?.().then((changed) => changed && refresh(client, { queryKey: query.queryKey }));
    }
  }
}
