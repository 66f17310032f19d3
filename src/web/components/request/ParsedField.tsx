import { useEffect, useState } from 'react';
import { create } from 'zustand';
import { parseExactly } from '../../../core/support/big-integers';
import { isObject } from '../../../core/support/json';
import { errorText } from '../../../core/support/words';
import { Field, TextArea, TextInput } from '../../ui/controls';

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

const useUnreadable = create<{ problems: Record<string, string> }>(() => ({ problems: {} }));

function markField(name: string, problem: string | undefined): void {
  useUnreadable.setState(({ problems: { [name]: _earlier, ...others } }) => ({
    problems: problem ? { ...others, [name]: `${name}: ${problem}` } : others,
  }));
}

/** Names a field on screen whose text cannot be read. While there is one, the request is out of date and must not be sent. */
export const useFieldProblem = () => useUnreadable(({ problems }) => Object.values(problems)[0]);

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
  const [typed, setTyped] = useState<{ text: string; standsFor: string; problem?: string }>();
  const current = typed?.standsFor === write(value) ? typed : undefined;
  const problem = current?.problem;
  useEffect(() => {
    markField(label, problem);
    return () => markField(label, undefined);
  }, [label, problem]);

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
      onChange(parsed);
    } catch (error) {
      setTyped({
        text,
        standsFor: write(value),
        problem: error instanceof SyntaxError && !multiline ? 'expected a number' : errorText(error),
      });
    }
  };
  const shared = {
    value: current?.text ?? write(value),
    onChange: change,
    placeholder,
    title,
    'aria-invalid': problem !== undefined,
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
