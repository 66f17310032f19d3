import { queryOptions, useMutation, useQuery } from '@tanstack/react-query';
import { type FormEvent, useEffect, useState } from 'react';
import { LOCAL_MODELS, LOCAL_UPSTREAM } from '../../../core/engines/local-model';
import { byteSize } from '../../../core/support/words';
import { runCommand } from '../../components/commands/handlers';
import { api, json } from '../../data/api';
import { queryClient } from '../../data/query-client';
import { detectionQuery, RECORDED, upstreamsQuery } from '../../data/upstreams';
import { Button, Radio } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/feedback';
import { startConversation } from './conversation';
import { blankDraft, changeServer, replaceDraft, useDraft } from './draft';

const route = api['local-model'];
const POLL_MS = 400;

const statusQuery = queryOptions({
  queryKey: ['local-model'],
  queryFn: () => json(route.$get()),
  refetchInterval: ({ state: { data } }) => (data?.state === 'downloading' || data?.state === 'loading') && POLL_MS,
});

/** Undefined stops the model. */
async function run(model: string | undefined): Promise<void> {
  queryClient.setQueryData(statusQuery.queryKey, await json(model ? route.$put({ json: { model } }) : route.$delete()));
  await queryClient.invalidateQueries(upstreamsQuery);
  if (!model) return;
  void queryClient.resetQueries({ queryKey: detectionQuery(LOCAL_UPSTREAM).queryKey });
  if (useDraft.getState().draft.upstream !== RECORDED) return changeServer(LOCAL_UPSTREAM);
  // A preset has fields for the server that it was recorded on.
  startConversation(true);
  replaceDraft({ ...blankDraft(), upstream: LOCAL_UPSTREAM }, 'Started a new conversation with the local model.');
}

/** How the local model's start is going. */
export function LocalModel() {
  const status = useQuery(statusQuery).data;
  const cancel = useMutation({ mutationFn: run });
  const isReady = status?.state === 'ready';
  useEffect(() => {
    // Its context length is known only now.
    if (isReady) void queryClient.invalidateQueries({ queryKey: detectionQuery(LOCAL_UPSTREAM).queryKey });
  }, [isReady]);
  return (
    <>
      {(status?.state === 'downloading' || status?.state === 'loading') && (
        <Notice tone="info" actions={<Button onClick={() => cancel.mutate(undefined)}>Cancel</Button>}>
          <div className="model-progress">
            <span className="clip">
              {'totalBytes' in status
                ? `Downloading: ${byteSize(status.receivedBytes)} of ${byteSize(status.totalBytes)}`
                : 'Loading the model…'}
            </span>
            <progress
              aria-label="Starting the local model"
              {...('totalBytes' in status && { value: status.receivedBytes, max: status.totalBytes })}
            />
            {cancel.error && <span className="tone-error">{cancel.error.message}</span>}
          </div>
        </Notice>
      )}
      {status?.state === 'failed' && (
        <Notice tone="error" actions={<Button onClick={() => runCommand('localModel')}>Try again</Button>}>
          {status.cause}
        </Notice>
      )}
    </>
  );
}

export default function LocalModelDialog({ onClose }: { onClose(): void }) {
  const status = useQuery(statusQuery).data;
  const running = status?.state === 'ready' ? status.model : undefined;
  const [model, setModel] = useState<string>(LOCAL_MODELS[0].id);
  const size = useQuery({
    queryKey: ['local-size', model],
    queryFn: () => json(route.size.$get({ query: { model } })),
    gcTime: 0,
  });
  const change = useMutation({ mutationFn: run, onSuccess: onClose });
  const submit = (event: FormEvent) => {
    event.preventDefault();
    change.mutate(model);
  };
  const error = change.error ?? size.error;
  return (
    <Dialog title="Run a local model" onClose={onClose}>
      <form className="stack" style={{ gap: 12 }} onSubmit={submit}>
        <p>
          A small open model runs on this machine's CPU, as the server <code>{LOCAL_UPSTREAM}</code>. It is downloaded
          once from Hugging Face. For any other, start with <code>--local MODEL</code>.
        </p>
        <div className="stack" role="radiogroup" aria-label="Model">
          {LOCAL_MODELS.map(({ id, label }) => (
            <Radio key={id} name="model" checked={id === model} onChange={() => setModel(id)}>
              {label} <span className="grow number muted clip">{id}</span>
            </Radio>
          ))}
        </div>
        {error && <Notice tone="error">{error.message}</Notice>}
        <div className="row">
          <Button type="submit" look="primary" disabled={size.data === undefined || change.isPending}>
            {size.isPending ? 'Asking for its size…' : size.data ? `Download ${byteSize(size.data)} and run` : 'Run'}
          </Button>
          {size.error && <Button onClick={() => size.refetch()}>Retry</Button>}
          {running && <Button onClick={() => change.mutate(undefined)}>Stop {running}</Button>}
        </div>
      </form>
    </Dialog>
  );
}
