import { useState } from 'react';
import type { RunInfo } from '../../../core/runs/run-source';
import { groupBy } from '../../../core/support/lists';
import { integer } from '../../../core/support/words';
import { LABEL, LABEL_RULE } from '../../../core/trace/notes';
import { useNotes } from '../../data/notes';
import { usePreferences } from '../../data/preferences';
import { Button, TextInput } from '../../ui/controls';
import { keyLabel } from '../commands/table';
import { BarForm } from './BarForm';
import { setLabel } from './edits';

export function LabelForm({ run, traceId, onClose }: { run: RunInfo; traceId: string; onClose(): void }) {
  const given = [...(useNotes(run).data?.values() ?? [])].flatMap(({ labels }) => labels);
  const used = groupBy(given, (label) => label);
  const [typed, setTyped] = useState('');
  const spelled = typed.trim().replace(/\s+/g, '-');
  // Filters ignore case, so two spellings would be one label there.
  const name = given.find((label) => label.toLowerCase() === spelled.toLowerCase()) ?? spelled;
  const isValid = LABEL.test(name);
  const choose = (label: string) => {
    usePreferences.setState({ label });
    void setLabel(run.id, traceId, label, true);
    return true;
  };
  return (
    <BarForm label="Label this rollout" onSubmit={async () => isValid && choose(name)} onClose={onClose}>
      {(close) => (
        <>
          <div className="row wrap">
            <TextInput autoFocus aria-label="Label" value={typed} placeholder="Name a label" onChange={setTyped} />
            <Button type="submit" look="primary" disabled={!isValid}>
              Add label
            </Button>
            <Button onClick={close}>Close</Button>
            {Array.from(used, ([label, { length }]) => (
              <Button key={label} once look="quiet" onClick={() => choose(label) && close()}>
                <span className="tag label">{label}</span> {integer(length)}
              </Button>
            ))}
          </div>
          <p className={name && !isValid ? 'small tone-error' : 'small muted'} role="status">
            {name && !isValid
              ? `A label is ${LABEL_RULE}.`
              : `From then on, the ${keyLabel('label')} key gives this label or takes it off.`}
          </p>
        </>
      )}
    </BarForm>
  );
}
