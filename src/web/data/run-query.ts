import { skipToken, useQuery } from '@tanstack/react-query';
import { useRef } from 'react';
import type { RunInfo, RunSource } from '../../core/runs/run-source';
import { keys } from './freshness';
import { sourceOf } from './run-sources';

/** An answer about a run, asked again whenever the run changes. The last good answer outlasts a new question and an error. */
export function useRunQuery<T>(run: RunInfo | undefined, question: unknown[], ask: (source: RunSource) => Promise<T>) {
  const { data, error, refetch } = useQuery({
    queryKey: keys.run(run?.id, ...question),
    queryFn: run ? () => ask(sourceOf(run.id)) : skipToken,
    structuralSharing: false,
    gcTime: 0,
  });
  const last = useRef<{ run?: string; data?: T }>({});
  if (data !== undefined || last.current.run !== run?.id) last.current = { run: run?.id, data };
  return { data: last.current.data, error, refetch };
}
