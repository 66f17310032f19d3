import { useMutation, useQuery } from '@tanstack/react-query';
import { Plus } from 'lucide-react';
import { type FormEvent, useState } from 'react';
import { ENGINES, engineOf } from '../../../core/engines';
import { type EngineId, type UpstreamInfo, upstreamNameSchema } from '../../../core/engines/upstream';
import { decode } from '../../../core/support/decode';
import { count } from '../../../core/support/words';
import type { SlotProps } from '../../components/slots';
import { hasServer } from '../../data/environment';
import { detectionQuery, restoreUpstream, saveUpstream, upstreamsQuery } from '../../data/upstreams';
import { Button, Field, Select, TextInput } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { createUndo, UndoNotice } from '../../ui/undo';

const undo = createUndo();

export default function UpstreamsDialog({ start, reason, onSaved, onClose }: SlotProps['UpstreamsDialog']) {
  const upstreams = useQuery(upstreamsQuery).data ?? [];
  const [name, setName] = useState(start.name);
  const upstream = upstreams.find((each) => each.name === name);
  if (!hasServer) {
    return (
      <Dialog title="Servers" onClose={onClose}>
        <p>
          This copy of the page has no proxy behind it, so it can reach no server. Run{' '}
          <code>tokenloupe --upstream URL</code> on your own machine to send live requests.
        </p>
      </Dialog>
    );
  }
  return (
    <Dialog title="Servers" onClose={onClose}>
      {reason}
      <UndoNotice of={undo} />
      {upstreams.length > 0 && (
        <div className="row wrap">
          {upstreams.map((each) => (
            <Button key={each.name} aria-pressed={each === upstream} onClick={() => setName(each.name)}>
              {each.name}
            </Button>
          ))}
          <Button icon={Plus} aria-pressed={!upstream} onClick={() => setName(undefined)}>
            New
          </Button>
        </div>
      )}
      <UpstreamForm
        key={upstream?.name}
        upstream={upstream}
        newName={name}
        url={start.url}
        apiKey={name === start.name ? start.apiKey : undefined}
        taken={upstreams.map((each) => each.name)}
        onSaved={(saved) => {
          setName(saved);
          if (saved) onSaved?.(saved);
        }}
      />
    </Dialog>
  );
}

const KEY_HINTS = { none: 'none', environment: 'from the environment', typed: 'kept in memory' };

function UpstreamForm({
  upstream,
  newName = '',
  url,
  apiKey = '',
  taken,
  onSaved,
}: {
  upstream?: UpstreamInfo;
  newName?: string;
  url?: string;
  apiKey?: string;
  taken: string[];
  onSaved(name: string): void;
}) {
  const [form, setForm] = useState({
    name: upstream?.name ?? newName,
    url: upstream?.url ?? url ?? '',
    engine: upstream?.engine ?? '',
    tokenizer: upstream?.tokenizer ?? '',
    apiKey,
  });
  const field = (key: keyof typeof form) => ({
    value: form[key],
    onChange: (value: string) => setForm({ ...form, [key]: value }),
  });
  const detection = useQuery(detectionQuery(upstream?.name));
  const save = useMutation({
    mutationFn: async (remove: boolean) => {
      // A name such as ".." would reach another route, so the server could not say what is wrong with it.
      const name = decode(upstreamNameSchema, form.name.trim(), 'name');
      if (!upstream && taken.includes(name)) throw new Error(`There is already a server named "${name}".`);
      const edit = {
        url: form.url.trim(),
        engine: (form.engine || undefined) as EngineId | undefined,
        tokenizer: form.tokenizer.trim() || undefined,
        apiKey: form.apiKey || undefined,
      };
      await saveUpstream(name, remove ? undefined : edit);
      if (remove) undo.offer(`Removed ${name}.`, () => restoreUpstream(name));
      else onSaved(name);
    },
  });
  const submit = (event: FormEvent) => {
    event.preventDefault();
    save.mutate(false);
  };
  const problem = save.error?.message ?? detection.error?.message ?? detection.data?.problem;
  return (
    <form className="stack" onSubmit={submit}>
      <div className="field-grid two">
        <Field label="Name">
          <TextInput required readOnly={upstream !== undefined} placeholder="gpu" {...field('name')} />
        </Field>
        <Field label="Engine" term="Engine">
          <Select
            options={[['', 'Detect automatically'], ...ENGINES.map(({ id, label }) => [id, label] as const)]}
            {...field('engine')}
          />
        </Field>
      </div>
      <Field label="URL">
        <TextInput required placeholder="http://gpu-1:8000" {...field('url')} />
      </Field>
      <div className="field-grid two">
        <Field label="API key">
          <TextInput type="password" placeholder={KEY_HINTS[upstream?.key ?? 'none']} {...field('apiKey')} />
        </Field>
        <Field label="Tokenizer (Hugging Face id)">
          <TextInput placeholder="the model's name" {...field('tokenizer')} />
        </Field>
      </div>
      <p className="small muted">
        A typed key stays in the server's memory until it exits, and is dropped if the URL changes.
        {upstream?.addedBy === 'launch' &&
          ' This server came from a flag or the config, so changes here last until then too.'}
      </p>
      <div className="row">
        <Button type="submit" look="primary" disabled={save.isPending}>
          Save and test
        </Button>
        {upstream && (
          <Button once onClick={() => save.mutate(true)}>
            Remove
          </Button>
        )}
      </div>
      <div className="small error-lines" role="status">
        {problem && <span className="tone-error">{problem}</span>}
        {!problem && detection.isFetching && 'Testing…'}
        {!problem && detection.data && (
          <>
            <strong>Recognised as {engineOf(detection.data.engine).label}</strong>, with{' '}
            {count(detection.data.models.length, 'model')}:{' '}
            <span className="mono">{detection.data.models.map(({ id }) => id).join(', ')}</span>
          </>
        )}
      </div>
    </form>
  );
}
