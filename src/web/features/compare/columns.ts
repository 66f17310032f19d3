import { queryOptions, skipToken, useQueries } from '@tanstack/react-query';
import { useMemo } from 'react';
import {
  type Answer,
  answerSchema,
  type CompareColumn,
  type Comparison,
  letterOf,
  type Question,
  questionOf,
  type Sample,
  type Setup,
} from '../../../core/compare/comparison';
import { type Effective, withProbe } from '../../../core/defaults/effective';
import { resolveSampling } from '../../../core/defaults/resolve';
import { engineOf } from '../../../core/engines';
import type { Engine } from '../../../core/engines/engine';
import type { ProbeResult } from '../../../core/probe/result';
import { protocolOf } from '../../../core/protocols';
import { decode } from '../../../core/support/decode';
import { canonicalJson } from '../../../core/support/json';
import { at } from '../../../core/support/lists';
import { errorText } from '../../../core/support/words';
import { api, json } from '../../data/api';
import { useSettled } from '../../ui/hooks';

/** A column with all that is known of it just now. */
export interface ColumnView {
  column: CompareColumn;
  letter: string;
  name: string;
  engine: Engine;
  question?: Question;
  answer?: Answer;
  effective?: Effective;
  probe?: ProbeResult;
  samples: Sample[];
  /** The samples were drawn before the request was last changed. */
  outdated: boolean;
  pending: boolean;
  problem?: string;
}

export const outcomeKey = ({ upstream }: CompareColumn, { request, dialect }: Question) =>
  canonicalJson([upstream, dialect, request]);
export const probeKey = ({ upstream, route, fields }: CompareColumn) => canonicalJson([upstream, route, fields.model]);

const answerQuery = (upstream: string | undefined, question: Question | undefined) =>
  queryOptions({
    queryKey: ['sampling', upstream, question],
    queryFn:
      upstream && question
        ? async ({ signal }) =>
            decode(
              answerSchema,
              await json(
                api.upstreams[':name'].sampling.$post(
                  { param: { name: upstream }, json: question },
                  { init: { signal } },
                ),
              ),
            )
        : skipToken,
    structuralSharing: false,
    staleTime: 10_000,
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

export function useColumnViews({ setup, outcomes, probes }: Comparison): ColumnView[] {
  const asked = useMemo(
    () =>
      setup.columns.map((column) => {
        const { question, problem } = tryQuestion(setup, column);
        const offline = question && !column.upstream ? predicted(setup, column, question) : undefined;
        return { column, question, problem, offline, key: question && outcomeKey(column, question) };
      }),
    [setup],
  );
  const settled = useSettled(asked, TYPING_PAUSE_MS);
  const queries = useQueries({
    queries: settled.map(({ column, question }) => answerQuery(column.upstream, question)),
  });

  return asked.map(({ column, question, problem, offline, key }, position) => {
    const outcome = outcomes[column.id];
    const isCurrent = column.recorded !== undefined || outcome?.key === key;
    const slot = settled.findIndex((each) => each.column.id === column.id && each.column.upstream === column.upstream);
    const query = column.upstream && slot >= 0 ? at(queries, slot) : undefined;
    // Outputs stay beside the values they were drawn with, even if the server has changed or gone since.
    const answer = (isCurrent ? outcome?.answer : undefined) ?? offline ?? query?.data;
    const probe = probes[column.id]?.key === probeKey(column) ? probes[column.id]?.result : undefined;
    const engine = engineOf(answer?.effective.engine ?? (column.upstream ? undefined : column.engine));
    const failure = problem ?? (answer ? undefined : query?.error?.message);
    return {
      column,
      letter: letterOf(position),
      name: column.recorded ?? column.upstream ?? engine.label,
      engine,
      question,
      answer,
      probe,
      effective: answer && withProbe(answer.effective, probe),
      samples: outcome?.samples ?? [],
      outdated: outcome !== undefined && !isCurrent,
      pending: !answer && !failure,
      problem: failure,
    };
  });
}
