import { queryOptions, skipToken } from '@tanstack/react-query';
import type { UpstreamInfo, UpstreamProbe } from '../../core/engines/upstream';
import type { UpstreamEdit } from '../../server/upstreams/edit';
import { getJson, sendJson } from './api';
import { hasServer, pageUrl } from './environment';
import { queryClient } from './query-client';
import { fetchRecorded } from './recorded';

/** No real upstream can have this name. */
export const RECORDED = '(recorded)';

export const upstreamsQuery = queryOptions({
  queryKey: ['upstreams'],
  queryFn: () => (hasServer ? getJson<UpstreamInfo[]>('api/upstreams') : []),
});

export const probeQuery = (name: string | undefined) =>
  queryOptions({
    queryKey: ['probe', name],
    queryFn: name ? () => getJson<UpstreamProbe>(`api/upstreams/${name}/probe`) : skipToken,
  });

/** Undefined removes the upstream. */
export async function saveUpstream(name: string, edit: UpstreamEdit | undefined): Promise<void> {
  const upstreams = await sendJson<UpstreamInfo[]>(
    edit ? 'PUT' : 'DELETE',
    `api/upstreams/${encodeURIComponent(name)}`,
    edit,
  );
  queryClient.setQueryData(upstreamsQuery.queryKey, upstreams);
  if (edit) void queryClient.resetQueries({ queryKey: probeQuery(name).queryKey });
}

export function fetchUpstream(name: string, path: string, init: RequestInit): Promise<Response> {
  return name === RECORDED ? fetchRecorded(path, init) : fetch(pageUrl(`proxy/${name}${path}`), init);
}
