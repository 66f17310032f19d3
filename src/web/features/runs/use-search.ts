import { useInfiniteQuery } from '@tanstack/react-query';
import { useEffect, useMemo, useState } from 'react';
import type { RunInfo } from '../../../core/runs/run-source';
import { queryClient } from '../../data/query-client';
import { sourceOf } from '../../data/run-sources';
import { useLendableTokenizer } from './lent-tokenizer';

const HITS_AT_ONCE = 300;

/** Goes through the run a moment at a time, until the end or until there are enough hits to read. */
export function useSearch(run: RunInfo, query: string, filter: string) {
  const { key: tokenizer, isLoading, lend } = useLendableTokenizer(run);
  const queryKey = ['search', run.id, query, filter, tokenizer];
  const { data, error, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery({
    queryKey,
    enabled: !isLoading,
    async queryFn({ pageParam }) {
      const source = sourceOf(run.id);
      if (!pageParam) await lend();
      return { ...(await source.search(query, filter, pageParam, tokenizer)), rollouts: run.rollouts };
    },
    initialPageParam: 0,
    getNextPageParam: ({ next }) => next,
    structuralSharing: false,
  });
  const hits = useMemo(() => data?.pages.flatMap((page) => page.hits) ?? [], [data]);
  const unsearched = useMemo(() => data?.pages.flatMap((page) => page.unsearched) ?? [], [data]);
  const [wanted, setWanted] = useState(HITS_AT_ONCE);
  const isDone = data !== undefined && !hasNextPage;
  const isRunning = !error && !isDone && hits.length < wanted;
  useEffect(() => {
    if (isRunning && data && !isFetching) void fetchNextPage({ cancelRefetch: false });
  }, [isRunning, data, isFetching, fetchNextPage]);
  return {
    hits,
    unsearched,
    error,
    isDone,
    isRunning,
    progress: data?.pages.at(-1)?.progress ?? 0,
    hasRunChanged: isDone && data.pages[0]?.rollouts !== run.rollouts,
    stop: () => setWanted(0),
    more: () => setWanted(hits.length + HITS_AT_ONCE),
    restart() {
      setWanted(HITS_AT_ONCE);
      void queryClient.resetQueries({ queryKey });
    },
  };
}
