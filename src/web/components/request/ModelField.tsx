import { useId } from 'react';
import { Field, TextInput } from '../../ui/controls';

interface Props {
  /** What the server lists. The first stands in for an empty box. */
  models: { id: string }[];
  value: string | undefined;
  onChange(model: string | undefined): void;
}

export function ModelField({ models, value = '', onChange }: Props) {
  const list = useId();
  return (
    <Field label="Model">
      <TextInput
        list={list}
        value={value}
        placeholder={models[0]?.id ?? 'unset'}
        onChange={(model) => onChange(model || undefined)}
      />
      <datalist id={list}>
        {models.map(({ id }) => (
          <option key={id} value={id} />
        ))}
      </datalist>
    </Field>
  );
}
