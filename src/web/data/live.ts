import { queryOptions } from '@tanstack/react-query';
import { create } from 'zustand';
import type { LiveUpdate } from '../../server/recordings/routes';
import { api, json } from './api';
import { pageUrl } from './environment';
import { queryClient } from './query-client';
import { runsQuery } from './runs';

export const useLive = create<Pick<LiveUpdate, 'inFlight' | 'problem'>>(() => ({ inFlight: 0 }));

export const recordingsQuery = queryOptions({
  queryKey: ['recordings'],
  queryFn: () => json(api.recordings.$get()),
  staleTime: 0,
});

/** Without a new name, the recording is deleted. */
export async function changeRecording(name: string, newName?: string): Promise<void> {
  const route = api.recordings[':name'];
  const param = { name: encodeURIComponent(name) };
  const list = await json(
    newName === undefined ? route.$delete({ param }) : route.$patch({ param, json: { name: newName } }),
  );
  queryClient.setQueryData(recordingsQuery.queryKey, list);
}

/** Traces that changed and have not been fetched since. Undefined stands for any. */
const stale = new Set<unknown>();
let refreshing = false;

/** One round at a time, so that a long trace is not asked for faster than it can be read, and the last change is never lost. */
async function refresh(): Promise<void> {
  if (refreshing) return;
  refreshing = true;
  while (stale.size) {
    const changed = new Set(stale);
    stale.clear();
    await queryClient.invalidateQueries({
      predicate: ({ queryKey: [kind, run, trace] }) =>
        kind === runsQuery.queryKey[0] ||
        kind === 'recordings' ||
        (kind === 'trace' && (changed.has(trace) || (changed.has(undefined) && String(run).startsWith('recording-')))),
    });
  }
  refreshing = false;
}

/** Follows all of the proxy's activity over one connection. A hidden tab gives its own up, since a browser has six for a host. */
export function followLive(): () => void {
  let source: EventSource | undefined;
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(pageUrl('api/live'));
    source.onopen = () => stale.add(undefined);
    source.onmessage = ({ data }: MessageEvent<string>) => {
      const { changed, inFlight, problem }: LiveUpdate = JSON.parse(data);
      useLive.setState({ inFlight, problem });
      for (const trace of [null, ...changed]) stale.add(trace);
      void refresh();
    };
  };
  connect();
  document.addEventListener('visibilitychange', connect);
  return () => {
    document.removeEventListener('visibilitychange', connect);
    source?.close();
  };
}
