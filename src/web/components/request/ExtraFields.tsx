import type { JsonObject } from '../../../core/support/json';
import { anObject, ParsedField } from './ParsedField';

interface Props {
  body: JsonObject;
  hasControl(name: string): boolean;
  onChange(body: JsonObject): void;
}

/** Edits, as one object, the fields that have no control of their own. */
export function ExtraFields({ body, hasControl, onChange }: Props) {
  const controlled = Object.entries(body).filter(([name]) => hasControl(name));
  const extras = Object.entries(body).filter(([name]) => !hasControl(name));
  return (
    <ParsedField
      multiline
      label="Extra fields"
      placeholder={'none, or {"logit_bias": {"13": -5}}'}
      value={extras.length ? Object.fromEntries(extras) : undefined}
      check={anObject}
      onChange={(value) => onChange({ ...Object.fromEntries(controlled), ...(value as JsonObject | undefined) })}
    />
  );
}
