import { useMutation } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import type { CallVerdict, ReplayJob, ReplayProgress } from '../../../core/replay/job';
import { fromUtf8 } from '../../../core/support/bytes';
import { api, jsonLines } from '../../data/api';
import { isInWorker, sourceOf } from '../../data/run-sources';

export interface ReplayState extends Pick<ReplayProgress, 'run' | 'result' | 'tracesDone' | 'requests'> {
  traces: number;
  verdicts: (CallVerdict & { added?: number })[];

  stopped: boolean;
}

/** The record of a trace that is in no run. */
export type RecordText = () => Promise<string>;

/** The server cannot read a dropped file or the playground's history, so those records go with the job. */
async function tracesFor(run: string, ids: string[], recordText?: RecordText): Promise<ReplayJob['traces']> {
  const text = await recordText?.();
  if (text) return ids.map((id) => ({ id, record: { text, file: run, line: 1, slot: 0 } }));
  if (!isInWorker(run)) return ids.map((id) => ({ id }));
  return Promise.all(
    ids.map(async (id) => {
      const record = await sourceOf(run).record(id);
      return {
        id,
        record: record ? { ...record, bytes: undefined, text: fromUtf8(record.bytes) } : undefined,
      };
    }),
  );
}

const DRAW_INTERVAL_MS = 100;

/** Runs one job at a time, and stops it when the caller leaves the screen. */
export function useReplay() {
  const [state, setState] = useState<ReplayState>();
  const stopping = useRef<AbortController>(null);
  useEffect(() => () => stopping.current?.abort(), []);
  const job = useMutation({
    async mutationFn({
      ids,
      recordText,
      ...rest
    }: Omit<ReplayJob, 'traces'> & { ids: Promise<string[]>; recordText?: RecordText }) {
      stopping.current = new AbortController();
      const { signal } = stopping.current;
      const now: ReplayState = { traces: (await ids).length, tracesDone: 0, requests: 0, verdicts: [], stopped: false };
      const draw = () => setState({ ...now });
      const drawing = setInterval(draw, DRAW_INTERVAL_MS);
      try {
        const json = { ...rest, traces: await tracesFor(rest.run, await ids, recordText) };
        const lines = jsonLines(api.replay.$post({ json }, { init: { signal } }));
        for await (const { verdict, added, ...progress } of lines) {
          Object.assign(now, progress);
          if (verdict) now.verdicts.push({ ...verdict, added });
        }
      } catch (error) {
        if (!signal.aborted) throw error;
        now.stopped = true;
      } finally {
        clearInterval(drawing);
        draw();
      }
      return now;
    },
    onMutate: () => setState(undefined),
  });
  return { job, state, stop: () => stopping.current?.abort() };
}
