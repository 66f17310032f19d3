import { useQuery } from '@tanstack/react-query';
import { useEffect, useRef } from 'react';
import type { RunInfo, RunSource } from '../../core/runs/run-source';
import { sourceOf } from './run-sources';

/**
 * An answer about a run, asked again whenever the run changes. The revision is left out of the key: a run being read
 * changes faster than a large answer comes, so none would ever be shown. The last good answer outlasts a new question
 * and an error.
 */
export function useFollowed<T>(run: RunInfo | undefined, question: unknown[], ask: (source: RunSource) => Promise<T>) {
  const asked = useRef<number>(undefined);
  const { data, error, isFetching, refetch } = useQuery({
    queryKey: ['followed', run?.id, ...question],
    queryFn: async () => {
      asked.current = run?.revision;
      return { revision: run?.revision, answer: await ask(sourceOf(run?.id ?? '')) };
    },
    enabled: run !== undefined,
    structuralSharing: false,
    gcTime: 0,
  });
  const isBehind = run !== undefined && !isFetching && (error ? asked.current : data?.revision) !== run.revision;
  useEffect(() => {
    if (!isBehind) return;
    asked.current = run?.revision;
    void refetch({ cancelRefetch: false });
  }, [isBehind, run?.revision, data, refetch]);

  const last = useRef<{ run?: string; answer?: T }>({});
  if (data || last.current.run !== run?.id) last.current = { run: run?.id, answer: data?.answer };
  return { data: last.current.answer, error, refetch };
}
