import { queryOptions } from '@tanstack/react-query';
import type { RecordingInfo } from '../../../core/runs/run-source';
import { api, json } from '../../data/api';
import { keys } from '../../data/freshness';
import { queryClient } from '../../data/query-client';
import { createUndo } from '../../ui/undo';

export const recordingsQuery = queryOptions({
  queryKey: keys.recordings,
  queryFn: () => json(api.recordings.$get()),
  staleTime: 0,
});

const route = api.recordings[':name'];
const named = (name: string) => ({ param: { name: encodeURIComponent(name) } });
const showList = (list: RecordingInfo[]) => void queryClient.setQueryData(recordingsQuery.queryKey, list);

export const renameRecording = (name: string, newName: string) =>
  json(route.$patch({ ...named(name), json: { name: newName } })).then(showList);

export const recordingsUndo = createUndo();

export async function deleteRecording(name: string): Promise<void> {
  showList(await json(route.trash.$post(named(name))));
  recordingsUndo.offer(`Deleted ${name}. It is erased from disk after 10 minutes.`, () =>
    json(route.restore.$post(named(name))).then(showList),
  );
}
