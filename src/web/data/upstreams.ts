import { queryOptions, skipToken } from '@tanstack/react-query';
import type { UpstreamEdit } from '../../server/upstreams/registry';
import { api, json } from './api';
import { hasServer, pageUrl } from './environment';
import { queryClient } from './query-client';
import { fetchRecorded } from './recorded';

/** No real upstream can have this name. */
export const RECORDED = '(recorded)';

export const upstreamsQuery = queryOptions({
  queryKey: ['upstreams'],
  queryFn: () => (hasServer ? json(api.upstreams.$get()) : []),
});

export const detectionQuery = (name: string | undefined) =>
  queryOptions({
    queryKey: ['detection', name],
    queryFn: name ? () => json(api.upstreams[':name'].probe.$get({ param: { name } })) : skipToken,
  });

/** Undefined removes the upstream. */
export async function saveUpstream(name: string, edit: UpstreamEdit | undefined): Promise<void> {
  const route = api.upstreams[':name'];
  const param = { name: encodeURIComponent(name) };
  const upstreams = await json(edit ? route.$put({ param, json: edit }) : route.$delete({ param }));
  queryClient.setQueryData(upstreamsQuery.queryKey, upstreams);
  if (edit) void queryClient.resetQueries({ queryKey: detectionQuery(name).queryKey });
}

export async function restoreUpstream(name: string): Promise<void> {
  const restoring = api.upstreams[':name'].restore.$post({ param: { name: encodeURIComponent(name) } });
  queryClient.setQueryData(upstreamsQuery.queryKey, await json(restoring));
  void queryClient.resetQueries({ queryKey: detectionQuery(name).queryKey });
}

export function fetchUpstream(name: string, path: string, init: RequestInit): Promise<Response> {
  return name === RECORDED ? fetchRecorded(path, init) : fetch(pageUrl(`proxy/${name}${path}`), init);
}
