import type { RequestForm } from '../../../core/protocols/form';
import { isObject, type JsonObject, withoutUndefined } from '../../../core/support/json';
import { Field, Select } from '../../ui/controls';
import type { SetField } from './editing';

export function ThinkingField({ body, form, setField }: { body: JsonObject; form: RequestForm; setField: SetField }) {
  const { thinking } = form;
  const kwargs = isObject(body.chat_template_kwargs) ? body.chat_template_kwargs : {};
  const current = thinking ? thinking.read(body[thinking.field]) : (kwargs.enable_thinking ?? kwargs.thinking);
  const change = (choice: string) => {
    const on = choice === 'unset' ? undefined : choice === 'on';
    // Templates differ on the switch's name, and ignore the one they do not use.
    const switched = withoutUndefined({ ...kwargs, enable_thinking: on, thinking: on });
    const usesKwargs = !thinking || 'enable_thinking' in kwargs || 'thinking' in kwargs;
    if (usesKwargs) setField(['chat_template_kwargs'], Object.keys(switched).length ? switched : undefined);
    if (thinking) setField([thinking.field], on === undefined ? undefined : thinking.write(on));
  };
  return (
    <Field label="Thinking">
      <Select
        value={current === undefined ? 'unset' : current ? 'on' : 'off'}
        options={[
          ['unset', 'unset'],
          ['on', 'on'],
          ['off', 'off'],
        ]}
        onChange={change}
      />
    </Field>
  );
}
