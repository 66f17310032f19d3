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
import { withTokenizer } from './run-sources';
import { isReadInPage } from './runs';
import type { Tokenizer } from './tokenizers';

let versions = 0;
/** A trace or a table is too large for a query key, and is never changed in place. */
export const versionOf = memoised((_value: Trace | Uint8Array) => ++versions);

/** So that checking does not hold up the trace's first paint, nor the next trace's if the user is passing through. */
const PAUSE_MS = 150;

/** A trace is checked where it was parsed. */
const check = (trace: Trace, tokenizer: Tokenizer, run: RunInfo | undefined, context: TraceContext) =>
  run && !isReadInPage(run)
    ? withTokenizer(run.id, tokenizer, (source, key) => source.check(trace.id, key))
    : reader().check(packTrace(trace), tokenizer.vocabulary?.table, context);

const reportQuery = (trace: Trace, tokenizer: Tokenizer, run: RunInfo | undefined, context: TraceContext | undefined) =>
  queryOptions({
    queryKey: ['report', versionOf(trace), tokenizer.vocabulary && versionOf(tokenizer.vocabulary.table), context],
    queryFn: async ({ signal }) => {
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      signal.throwIfAborted();
      const report = await check(trace, tokenizer, run, context ?? { settings: {} });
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
export function useReport(trace: Trace, tokenizer: Tokenizer, run: RunInfo | undefined, paused: boolean): Checking {
  const settings = useQuery(serverQuery).data?.checks ?? {};
  const fromRun = useRunQuery(run, ['context', trace.id], async (source) => ({
    id: trace.id,
    context: await source.context(trace.id, tokenizerNameOf(trace, run?.settings)),
  }));
  const context = run ? (fromRun.data?.id === trace.id ? fromRun.data.context : undefined) : { settings };
  const checked = useQuery(
    reportQuery(trace, tokenizer, run, paused || tokenizer.status?.state === 'loading' ? undefined : context),
  );
  const { error, refetch } = context ? checked : fromRun;
  return { report: checked.data?.id === trace.id ? checked.data.report : undefined, error, retry: refetch };
}
