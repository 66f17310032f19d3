import { useIsFetching } from '@tanstack/react-query';
import { useState } from 'react';
import type { Effective } from '../../../core/defaults/effective';
import { offeredEstimates, pinValues } from '../../../core/defaults/pin';
import { FIELDS, OTHER_NAMES, writeValue } from '../../../core/sampling/fields';
import { CopyButton } from '../../ui/clipboard';
import { Button, Checkbox } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/feedback';
import { CodeBlock } from '../../ui/layout';
import { ColumnName } from './ColumnName';
import { type ColumnView, doubtsOf, writeTime } from './column-view';
import { changeColumn } from './edits';
import { undoEdits } from './store';

const REPLACED = new Set([...FIELDS, ...Object.values(OTHER_NAMES).flat(), 'chat_template_kwargs']);

/** Gives a column these sampling fields in place of its own. */
function replaceSampling({ column }: ColumnView, from: object): void {
  const only = (fields: object, sampling: boolean) =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => REPLACED.has(name) === sampling));
  changeColumn(column.id, (own) => ({ fields: { ...only(own.fields, false), ...only(from, true) } }));
}

export function PinDialog({
  source,
  values,
  views,
  onClose,
}: {
  source: ColumnView;
  values: Effective;
  views: ColumnView[];
  onClose(): void;
}) {
  const isAsking = useIsFetching({ queryKey: ['sampling', source.column.upstream ?? ''] }) > 0;
  const [choices, setChoices] = useState<Record<string, boolean>>({});
  const offers = offeredEstimates(values);
  const chosen = offers.filter(({ field, recommended }) => choices[field] ?? recommended);
  const targets = views.filter(({ column }) => !column.recorded);
  const pins = targets.flatMap((view) =>
    view.effective ? [{ view, ...pinValues(values, view.effective, chosen) }] : [],
  );
  const unanswered = targets.filter(({ effective }) => !effective).map(({ letter }) => letter);
  const doubts = [source.problem ?? [], doubtsOf(source)].flat().join(' ');
  const apply = () => {
    for (const { view, fields } of pins) replaceSampling(view, fields);
    const estimated = chosen.length ? ` Estimated: ${chosen.map(({ field }) => field).join(', ')}.` : '';
    undoEdits.offer(`Pinned the values of ${source.letter}.${estimated}`, () => {
      for (const { view } of pins) replaceSampling(view, view.column.fields);
    });
    onClose();
  };
  return (
    <Dialog title={`Pin the values of ${source.letter}: ${source.name}`} width={720} onClose={onClose}>
      <div className="row">
        <p className="grow small muted">
          The same values as explicit fields, in each server's own spelling.{' '}
          {isAsking ? 'Asking the server again…' : source.answer?.time && `Asked at ${writeTime(source.answer.time)}.`}
        </p>
        <Button look="primary" disabled={isAsking && !source.problem} onClick={apply}>
          Apply to every column
        </Button>
      </div>
      {doubts && <Notice tone="warning">{doubts}</Notice>}
      {offers.length > 0 && (
        <section aria-label="Estimates" className="stack">
          <p className="small muted">
            Estimates from the probe at {writeTime(source.probeTime)}. The true values may differ within these ranges.
          </p>
          {offers.map((offer) => (
            <Checkbox
              key={offer.field}
              checked={chosen.includes(offer)}
              onChange={(on) => setChoices({ ...choices, [offer.field]: on })}
            >
              {offer.field} ≈ {writeValue(offer.field, offer.value)}{' '}
              <span className="muted">measured {offer.measured}</span>
            </Checkbox>
          ))}
        </section>
      )}
      {pins.map(({ view, fields, warnings }) => (
        <section key={view.column.id} aria-label={`Pinned for ${view.letter}`}>
          <header className="row">
            <ColumnName view={view} />
            <span className="grow" />
            <CopyButton label={`Copy the fields for ${view.letter}`} text={() => JSON.stringify(fields, null, 2)} />
          </header>
          <CodeBlock>{JSON.stringify(fields, null, 1).replace(/\n */g, ' ')}</CodeBlock>
          {warnings.map((warning) => (
            <p key={warning} className="small tone-warning remark">
              {warning}
            </p>
          ))}
        </section>
      ))}
      {unanswered.length > 0 && (
        <p className="small tone-warning">
          <strong>{unanswered.join(', ')}</strong>: left unchanged, since the spelling is not known until the server
          answers.
        </p>
      )}
    </Dialog>
  );
}
