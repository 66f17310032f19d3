import { useQuery } from '@tanstack/react-query';
import { create } from 'zustand';
import type { RunInfo } from '../../../core/runs/run-source';
import { keys, refresh } from '../../data/freshness';
import { sourceOf } from '../../data/run-sources';
import { tokenizerOfExample, useTokenizer } from '../../data/tokenizers';
import { ErrorNotice } from '../../ui/feedback';

/** The page's tokenizer for a run, which may be a download or a file that the run's reader lacks. `key` is set once it is loaded. */
export function useLendableTokenizer(run: RunInfo) {
  const { status, vocabulary } = useTokenizer(run.tokenizer, run.example && tokenizerOfExample(run.example), run.id);
  const model = run.tokenizer ?? '';
  const key = status?.state === 'ready' && vocabulary ? `${model} ${status.tableUrl}` : undefined;
  return {
    key,
    isLoading: status?.state === 'loading',
    lend: async () => key && vocabulary && sourceOf(run.id).lendTokenizer(key, model, vocabulary.table),
  };
}

/** The runs in which the page has met ids without text. */
const useWanted = create<Record<string, true>>(() => ({}));

export const wantTokenizer = (runId: string) => useWanted.setState({ [runId]: true });

/** Loads nothing for a run that can do without. */
export const TokenizerLender = ({ run }: { run: RunInfo }) =>
  useWanted((wanted) => wanted[run.id]) && <Lend run={run} />;

function Lend({ run }: { run: RunInfo }) {
  const { key, lend } = useLendableTokenizer(run);
  const { error, refetch } = useQuery({
    queryKey: ['lent', run.id, key],
    enabled: key !== undefined,
    gcTime: 0,
    async queryFn({ client }) {
      await lend();
      refresh(client, { queryKey: keys.run(run.id) });
      refresh(client, { predicate: ({ queryKey: [, id, , part] }) => id === run.id && part === 'preview' });
      return null;
    },
  });
  return error && <ErrorNotice title="The run's ids could not be decoded" error={error} onRetry={refetch} />;
}
