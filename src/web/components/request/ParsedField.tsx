import { use, useEffect, useState } from 'react';
import { parseExactly } from '../../../core/support/big-integers';
import { isObject } from '../../../core/support/json';
import { ellipsis, errorText } from '../../../core/support/words';
import { Button, Field, TextArea, TextInput } from '../../ui/controls';
import { Notice } from '../../ui/feedback';
import { discardTypo, FormName, keepTypo, type Typo, UNNAMED, useTypo, useTypos } from './typos';

interface ParsedFieldProps {
  label: string;
  /** Undefined is unset, and shows as an empty box. */
  value: unknown;
  /** Throws to say why the value will not do. */
  check?(value: unknown): void;
  onChange(value: unknown): void;
  placeholder?: string;
  title?: string;
  multiline?: boolean;
}

/** Names a box outside any `FormName` whose text cannot be read. While there is one, nothing must be sent. */
export function useFieldProblem(): string | undefined {
  const typo = useTypo(UNNAMED);
  return typo && `${typo.label}: ${typo.problem}`;
}

/** Says why nothing can be sent. The box may be out of sight, so its text can be discarded from here. */
export function TypoNotice({ typo, where }: { typo: Typo; where?: string }) {
  const discard = (
    <Button once title={`Discard this text:\n${ellipsis(typo.text, 400)}`} onClick={() => discardTypo(typo)}>
      Discard
    </Button>
  );
  return (
    <Notice tone="error" actions={discard}>
      {where && `${where}, `}
      {typo.label}: {typo.problem}
    </Notice>
  );
}

const write = (value: unknown) => {
  const short = JSON.stringify(value) ?? '';
  return short.length > 44 ? JSON.stringify(value, null, 2) : short;
};

/** A box whose text is a JSON value. Half-typed text stays as it is, and holds back Send until it can be read. */
export function ParsedField({
  label,
  value,
  check,
  onChange,
  placeholder = 'unset',
  title,
  multiline,
}: ParsedFieldProps) {
  const form = use(FormName);
  const typo = useTypos(({ typos }) => typos.find((each) => each.form === form && each.label === label));
  const [typed, setTyped] = useState<{ text: string; standsFor: string }>();
  const current = typo ?? (typed?.standsFor === write(value) ? typed : undefined);
  useEffect(() => (form === UNNAMED ? () => discardTypo({ form, label }) : undefined), [form, label]);

  const change = (text: string) => {
    try {
      // People type .5 and 1., which JSON does not allow.
      const parsed = !text.trim()
        ? undefined
        : /^\s*-?(\.\d+|\d{1,15}\.)\s*$/.test(text)
          ? Number(text)
          : parseExactly(text);
      if (parsed !== undefined) check?.(parsed);
      setTyped({ text, standsFor: write(parsed) });
      discardTypo({ form, label });
      onChange(parsed);
    } catch (error) {
      const problem = error instanceof SyntaxError && !multiline ? 'expected a number' : errorText(error);
      setTyped(undefined);
      keepTypo({ form, label, text, problem });
    }
  };
  const shared = {
    value: current?.text ?? write(value),
    onChange: change,
    placeholder,
    title,
    'aria-invalid': typo !== undefined,
  };
  return (
    <Field label={label}>
      {multiline ? <TextArea className="mono" rows={1} {...shared} /> : <TextInput inputMode="decimal" {...shared} />}
    </Field>
  );
}

function expecting(test: (value: unknown) => boolean, what: string) {
  return (value: unknown) => {
    if (!test(value)) throw new Error(`expected ${what}`);
  };
}

export const aNumber = expecting((value) => typeof value === 'number', 'a number');
export const aWholeNumber = expecting(Number.isInteger, 'a whole number');
export const anObject = expecting(isObject, 'a JSON object');
export const aList = expecting(Array.isArray, 'a JSON array');
