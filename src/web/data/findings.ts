import { keepPreviousData, queryOptions, useQuery } from '@tanstack/react-query';
import { atExample } from '../../core/checks/links';
import type { TraceContext, TraceReport } from '../../core/checks/report';
import { packTrace } from '../../core/recordings/lazy-wire';
import type { RunInfo } from '../../core/runs/run-source';
import { tokenizerNameOf } from '../../core/runs/tokenizer-name';
import { memoised } from '../../core/support/lists';
import type { Trace } from '../../core/trace/trace';
import { serverQuery } from './query-client';
import { reader } from './reader';
import { useRunQuery } from './run-query';
import type { Tokenizer } from './tokenizers';

let versions = 0;
/** A trace or a table is too large for a query key, and is never changed in place. */
export const versionOf = memoised((_value: Trace | Uint8Array) => ++versions);

/** So that sending the trace to the worker does not hold up its first paint. */
const PAUSE_MS = 150;

const reportQuery = (trace: Trace, table: Uint8Array | undefined, context: TraceContext | undefined) =>
  queryOptions({
    queryKey: ['report', versionOf(trace), table && versionOf(table), context],
    queryFn: async ({ signal }) => {
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      signal.throwIfAborted();
      const report = await reader.check(packTrace(trace), table, context ?? { settings: {} });
      return { id: trace.id, report: { ...report, findings: report.findings.map(atExample) } };
    },
    enabled: context !== undefined,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });

export interface Checking {
  report?: TraceReport;
  error: Error | null;
  retry(): void;
}

/** The findings of the trace on screen, with the tokenizer chosen in the page and what its run adds. */
export function useReport(
  trace: Trace,
  { vocabulary, status }: Tokenizer,
  run: RunInfo | undefined,
  paused: boolean,
): Checking {
  const settings = useQuery(serverQuery).data?.checks ?? {};
  const fromRun = useRunQuery(run, ['context', trace.id], async (source) => ({
    id: trace.id,
    context: await source.context(trace.id, tokenizerNameOf(trace, run?.settings)),
  }));
  const context = run ? (fromRun.data?.id === trace.id ? fromRun.data.context : undefined) : { settings };
  const checked = useQuery(
    reportQuery(trace, vocabulary?.table, paused || status?.state === 'loading' ? undefined : context),
  );
  const { error, refetch } = context ? checked : fromRun;
  return { report: checked.data?.id === trace.id ? checked.data.report : undefined, error, retry: refetch };
}
