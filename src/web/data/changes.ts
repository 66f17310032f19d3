import { create } from 'zustand';
import { watchRuns } from '../../core/runs/watch';
import type { LiveUpdate } from '../../server/recordings/routes';
import { api } from './api';
import { hasServer } from './environment';
import { keys, refresh, tracesNamed } from './freshness';
import { queryClient } from './query-client';
import { listWorkerRuns } from './run-sources';

export const useLive = create<Pick<LiveUpdate, 'inFlight' | 'problem' | 'unrecorded'>>(() => ({
  inFlight: 0,
  unrecorded: [],
}));

const RECONNECT_MS = 2000;

/** Listing the runs again refreshes whatever was asked of those that changed. */
function onChange(traceIds: string[] = []): void {
  for (const filters of [{ queryKey: keys.runs }, { queryKey: keys.recordings }, tracesNamed(traceIds)])
    refresh(queryClient, filters);
}

/** Keeps the page in step with the server's runs and the worker's. A hidden tab gives up its connection, since a browser has six for a host. */
export function followChanges(): () => void {
  let source: EventSource | undefined;
  let isOver = false;
  const connect = () => {
    source?.close();
    if (isOver || document.hidden || !hasServer) return;
    source = new EventSource(api.live.$url());
    source.onmessage = ({ data }: MessageEvent<string>) => {
      const { changed, inFlight, problem, unrecorded }: LiveUpdate = JSON.parse(data);
      useLive.setState({ inFlight, problem, unrecorded });
      onChange(changed);
    };
    source.onerror = () => {
      // The listing then fails too, and shows the cause. EventSource would give up for good after an HTTP error.
      onChange();
      source?.close();
      setTimeout(connect, RECONNECT_MS);
    };
  };
  connect();
  void watchRuns(listWorkerRuns, onChange, () => isOver);
  document.addEventListener('visibilitychange', connect);
  return () => {
    isOver = true;
    document.removeEventListener('visibilitychange', connect);
    source?.close();
  };
}
