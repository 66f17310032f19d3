import { queryOptions, skipToken, useQueries, useQuery } from '@tanstack/react-query';
import { useEffect, useMemo } from 'react';
import {
  type Answer,
  answerSchema,
  type CompareColumn,
  type Comparison,
  type Question,
  questionOf,
  type Setup,
} from '../../../core/compare/comparison';
import { resolveSampling } from '../../../core/defaults/resolve';
import { engineOf } from '../../../core/engines';
import { protocolOf } from '../../../core/protocols';
import { decode } from '../../../core/support/decode';
import { errorText } from '../../../core/support/words';
import { api, json } from '../../data/api';
import { queryClient } from '../../data/query-client';
import { upstreamsQuery } from '../../data/upstreams';
import { useSettled } from '../../ui/hooks';
import { type Asking, type ColumnView, columnView } from './column-view';

/** By the page's clock, like every time that it is compared with. */
export const dated = (answer: Answer): Answer => ({ ...answer, time: Date.now() / 1000 });

/** Asks again what one server, or each, reports: it may have been relaunched. */
export function refreshValues(upstream?: string): void {
  for (const kind of ['sampling', 'detection'])
    void queryClient.invalidateQueries({ queryKey: upstream ? [kind, upstream] : [kind] }, { cancelRefetch: false });
}

const answerQuery = (upstream: string | undefined, question: Question | undefined) =>
  queryOptions({
    queryKey: ['sampling', upstream, question],
    queryFn:
      upstream && question
        ? async ({ signal }) =>
            dated(
              decode(
                answerSchema,
                await json(
                  api.upstreams[':name'].sampling.$post(
                    { param: { name: upstream }, json: question },
                    { init: { signal } },
                  ),
                ),
              ),
            )
        : skipToken,
    structuralSharing: false,
    staleTime: 0,
  });

export function tryQuestion(setup: Setup, column: CompareColumn): { question?: Question; problem?: string } {
  try {
    return { question: questionOf(setup, column) };
  } catch (error) {
    return { problem: `The conversation cannot be sent as ${protocolOf(column.route).label}. ${errorText(error)}.` };
  }
}

function predicted({ promptTokens }: Setup, { engine, route, launch }: CompareColumn, question: Question): Answer {
  const { modelFile = {}, request } = question;
  const scenario = {
    engine: engineOf(engine),
    route,
    launch,
    modelFile,
    promptTokens,
    request,
  };
  return { effective: resolveSampling(scenario) };
}

const TYPING_PAUSE_MS = 250;

export function useColumnViews(comparison: Comparison): ColumnView[] {
  const { setup } = comparison;
  const upstreams = useQuery(upstreamsQuery).data;
  const asked = useMemo(
    () =>
      setup.columns.map((column): Asking => {
        const { question, problem } = tryQuestion(setup, column);
        if (!column.upstream)
          return { column, question, problem, answer: question && predicted(setup, column, question) };
        const isGone = upstreams?.every(({ name }) => name !== column.upstream);
        const gone = `There is no server named "${column.upstream}". Add it again, or choose another for this column.`;
        return { column, question, problem: isGone ? gone : problem };
      }),
    [setup, upstreams],
  );
  const settled = useSettled(asked, TYPING_PAUSE_MS);
  const queries = useQueries({
    queries: settled.map(({ column, question, problem }) =>
      answerQuery(column.upstream, problem ? undefined : question),
    ),
  });
  useEffect(() => {
    // Servers are relaunched in another window, which leaves this one visible, so React Query would not notice.
    const refresh = () => refreshValues();
    addEventListener('focus', refresh);
    return () => removeEventListener('focus', refresh);
  }, []);

  return asked.map((asking, position) => {
    const { id, upstream } = asking.column;
    const slot = settled.findIndex(({ column }) => column.id === id && column.upstream === upstream);
    const query = upstream && !asking.problem ? queries[slot] : undefined;
    const live = query && {
      answer: query.data,
      problem: query.error?.message,
      problemTime: query.errorUpdatedAt / 1000,
    };
    return columnView(comparison, { ...asking, ...live }, position);
  });
}
