import { queryOptions } from '@tanstack/react-query';
import { api, json } from '../../data/api';
import { keys } from '../../data/freshness';
import { queryClient } from '../../data/query-client';

export const recordingsQuery = queryOptions({
  queryKey: keys.recordings,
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
