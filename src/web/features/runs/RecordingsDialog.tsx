import './recordings.css';
import { useMutation, useQuery } from '@tanstack/react-query';
import { Pencil } from 'lucide-react';
import { type FormEvent, useState } from 'react';
import { urlOf } from '../../../core/links/url-schema';
import type { RecordingInfo } from '../../../core/runs/run-source';
import { byteSize } from '../../../core/support/words';
import { pageUrl } from '../../data/environment';
import { upstreamsQuery } from '../../data/upstreams';
import { navigate } from '../../data/url';
import { CopyButton } from '../../ui/clipboard';
import { Button, DeleteButton, IconButton, LinkButton, TextInput } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/feedback';
import { type Fact, Facts } from '../../ui/layout';
import { UndoNotice } from '../../ui/undo';
import { deleteRecording, recordingsQuery, recordingsUndo, renameRecording } from './recording-list';

const when = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

function baseUrl(label: string, url: string): Fact {
  const value = (
    <span className="row">
      <code>{url}</code>
      <CopyButton label={`Copy the base URL for ${label}`} text={() => url} />
    </span>
  );
  return [label, value];
}

export default function RecordingsDialog({ onClose }: { onClose(): void }) {
  const { data: recordings, error, refetch } = useQuery(recordingsQuery);
  const upstreams = useQuery(upstreamsQuery).data ?? [];
  return (
    <Dialog title="Recordings" width={680} onClose={onClose}>
      {upstreams.length ? (
        <>
          <p>Give a client one of these base URLs, and its calls are recorded.</p>
          <div className="base-urls">
            <Facts
              facts={upstreams.flatMap(({ name }) => [
                baseUrl(`${name}, OpenAI`, pageUrl(`proxy/${name}/v1`)),
                baseUrl(`${name}, Anthropic`, pageUrl(`proxy/${name}`)),
              ])}
            />
          </div>
        </>
      ) : (
        <p>
          To record a client, first add a server: in the playground, or with <code>--upstream URL</code>.
        </p>
      )}
      {error && (
        <Notice tone="error" actions={<Button onClick={() => refetch()}>Retry</Button>}>
          {error.message}
        </Notice>
      )}
      {recordings?.length === 0 && <p className="muted">Nothing has been recorded yet.</p>}
      <ul aria-label="Recordings">
        {recordings?.map((recording) => (
          <Entry key={recording.name} recording={recording} onClose={onClose} />
        ))}
      </ul>
      <UndoNotice of={recordingsUndo} />
    </Dialog>
  );
}

function Entry({
  recording: { name, run, bytes, modified, live },
  onClose,
}: {
  recording: RecordingInfo;
  onClose(): void;
}) {
  const [newName, setNewName] = useState<string>();
  const change = useMutation({
    mutationFn: (to: string | undefined) => (to === undefined ? deleteRecording(name) : renameRecording(name, to)),
    onSuccess: () => setNewName(undefined),
  });
  const rename = (event: FormEvent) => {
    event.preventDefault();
    change.mutate(newName?.trim());
  };
  const open = () => {
    navigate(urlOf('runs', { run }));
    onClose();
  };
  return (
    <li className="recording small">
      {newName !== undefined ? (
        <form className="row" onSubmit={rename}>
          <TextInput className="grow" aria-label="New name" autoFocus value={newName} onChange={setNewName} />
          <Button type="submit" look="primary">
            Rename
          </Button>
          <Button onClick={() => setNewName(undefined)}>Cancel</Button>
        </form>
      ) : (
        <div className="row">
          <LinkButton className="clip" onClick={open}>
            {name}
          </LinkButton>
          {live && <span className="tag">live</span>}
          <span className="grow number muted">
            {byteSize(bytes)} · {when.format(modified * 1000)}
          </span>
          <IconButton icon={Pencil} label={`Rename ${name}`} onClick={() => setNewName(name)} />
          <DeleteButton label={`Delete ${name}`} onClick={() => change.mutate(undefined)} />
        </div>
      )}
      {change.error && (
        <p className="tone-error" role="alert">
          {change.error.message}
        </p>
      )}
    </li>
  );
}
