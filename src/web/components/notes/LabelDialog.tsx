import { type FormEvent, useState } from 'react';
import { LABEL, LABEL_RULE } from '../../../core/runs/notes';
import type { RunInfo } from '../../../core/runs/run-source';
import { groupBy } from '../../../core/support/lists';
import { integer } from '../../../core/support/words';
import { useNotes } from '../../data/notes';
import { usePreferences } from '../../data/preferences';
import { Button, Field, TextInput } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { keyLabel } from '../commands/table';
import { setLabel } from './edits';

export default function LabelDialog({ run, traceId, onClose }: { run: RunInfo; traceId: string; onClose(): void }) {
  const all = useNotes(run).data;
  const [typed, setTyped] = useState('');
  const used = groupBy(
    [...(all?.values() ?? [])].flatMap(({ labels }) => labels),
    (label) => label,
  );
  const spelled = typed.trim().replace(/\s+/g, '-');
  // Filters ignore case, so two spellings would be one label there.
  const name = [...used.keys()].find((label) => label.toLowerCase() === spelled.toLowerCase()) ?? spelled;
  const choose = (label: string) => {
    usePreferences.setState({ label });
    void setLabel(run.id, traceId, label, true);
    onClose();
  };
  const submit = (event: FormEvent) => {
    event.preventDefault();
    if (LABEL.test(name)) choose(name);
  };
  return (
    <Dialog title="Label this rollout" width={400} onClose={onClose}>
      <form className="stack" onSubmit={submit}>
        <Field label="Label">
          <TextInput autoFocus value={typed} placeholder="reward-hack" onChange={setTyped} />
        </Field>
        {name && !LABEL.test(name) && (
          <p className="small tone-error" role="alert">
            A label has {LABEL_RULE}.
          </p>
        )}
        {used.size > 0 && (
          <div className="row wrap">
            {[...used].map(([label, { length }]) => (
              <Button key={label} onClick={() => choose(label)}>
                {label} <span className="muted">{integer(length)}</span>
              </Button>
            ))}
          </div>
        )}
        <div className="row">
          <Button type="submit" look="primary" disabled={!LABEL.test(name)}>
            Add label
          </Button>
          <span className="small muted">
            From then on, <kbd>{keyLabel('label')}</kbd> gives this label or takes it off.
          </span>
        </div>
      </form>
    </Dialog>
  );
}
