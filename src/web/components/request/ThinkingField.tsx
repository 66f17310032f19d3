import { thinkingField } from '../../../core/protocols/convert';
import type { Dialect } from '../../../core/protocols/dialect';
import { dig, isObject, type JsonObject, withoutUndefined } from '../../../core/support/json';
import { Field, Select } from '../../ui/controls';
import type { SetField } from './editing';

export function ThinkingField({ body, dialect, setField }: { body: JsonObject; dialect: Dialect; setField: SetField }) {
  const type = dig(body, 'thinking', 'type');
  const kwargs = isObject(body.chat_template_kwargs) ? body.chat_template_kwargs : {};
  const current = dialect === 'chat' ? (kwargs.enable_thinking ?? kwargs.thinking) : type && type !== 'disabled';
  const change = (choice: string) => {
    const on = choice === 'unset' ? undefined : choice === 'on';
    // Templates differ on the switch's name, and ignore the one they do not use.
    const switched = withoutUndefined({ ...kwargs, enable_thinking: on, thinking: on });
    const usesKwargs = dialect === 'chat' || 'enable_thinking' in kwargs || 'thinking' in kwargs;
    if (usesKwargs) setField(['chat_template_kwargs'], Object.keys(switched).length ? switched : undefined);
    if (dialect === 'messages') setField(['thinking'], on === undefined ? undefined : thinkingField(on));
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
