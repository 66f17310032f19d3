import { useQuery } from '@tanstack/react-query';
import { useRef } from 'react';
import type { RunChanges } from '../../../../core/runs/changes/result';
import { keys } from '../../../data/freshness';
import { sourceOf } from '../../../data/run-sources';
import { useParam } from '../../../data/url';
import { useLendableTokenizer } from '../lent-tokenizer';
import type { RunViewProps } from '../view-props';

/** Each answer takes a moment of scanning, so the next is asked for at once. */
const PAUSE_MS = 20;

/** The best answer so far. While a run that has grown is scanned again, its last whole answer stays. */
export function useChanges({ run, other, filter }: RunViewProps) {
  const own = useLendableTokenizer(run);
  const theirs = useLendableTokenizer(other ?? run);
  const query = { filter, before: useParam('before'), after: useParam('after'), against: other?.id };
  const question = JSON.stringify([query, own.key, theirs.key]);
  const isLoadingTokenizer = own.isLoading || theirs.isLoading;
  const { data, error, refetch } = useQuery({
    queryKey: keys.run(run.id, 'changes', question),
    enabled: !isLoadingTokenizer,
    async queryFn({ client, queryKey }) {
      if (!client.getQueryData(queryKey)) await Promise.all([own.lend(), other && theirs.lend()]);
      return sourceOf(run.id).changes(query);
    },
    refetchInterval: ({ state }) => state.status === 'success' && state.data?.progress !== 1 && PAUSE_MS,
    refetchIntervalInBackground: true,
    // The other run may have grown meanwhile, and the reader keeps an answer that still holds.
    refetchOnMount: 'always',
  });
  const whole = useRef<{ question: string; answer: RunChanges }>(undefined);
  if (data?.progress === 1) whole.current = { question, answer: data };
  const answer = whole.current?.question === question ? whole.current.answer : data;
  return { answer, progress: data?.progress ?? 0, isLoadingTokenizer, error, refetch };
}
