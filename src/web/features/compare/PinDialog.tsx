import type { Effective } from '../../../core/defaults/effective';
import { pinValues } from '../../../core/defaults/pin';
import { FIELDS, OTHER_NAMES } from '../../../core/sampling/fields';
import { CopyButton } from '../../ui/clipboard';
import { Button } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { CodeBlock } from '../../ui/layout';
import { ColumnName } from './ColumnName';
import type { ColumnView } from './columns';
import { changeColumn } from './edits';

const REPLACED = new Set([...FIELDS, ...Object.values(OTHER_NAMES).flat(), 'chat_template_kwargs']);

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
  const pins = views.flatMap((view) =>
    view.effective && !view.column.recorded ? [{ view, ...pinValues(values, view.effective) }] : [],
  );
  const apply = () => {
    for (const { view, fields } of pins) {
      changeColumn(view.column.id, (own) => ({
        fields: {
          ...Object.fromEntries(Object.entries(own.fields).filter(([name]) => !REPLACED.has(name))),
          ...fields,
        },
      }));
    }
    onClose();
  };
  return (
    <Dialog title={`Pin the values of ${source.letter}: ${source.name}`} width={720} onClose={onClose}>
      <div className="row">
        <p className="grow small muted">The same values as explicit fields, in each server's own spelling.</p>
        <Button look="primary" onClick={apply}>
          Apply to every column
        </Button>
      </div>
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
    </Dialog>
  );
}
