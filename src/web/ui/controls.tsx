import clsx from 'clsx';
import { type LucideIcon, Trash2 } from 'lucide-react';
import type { ComponentProps, ReactNode } from 'react';
import { explained, type TermName } from './terms';

type ButtonProps = ComponentProps<'button'> & {
  look?: 'plain' | 'quiet' | 'primary';
  icon?: LucideIcon;
  /** A double click counts as one click. Primary buttons are always so. */
  once?: boolean;
};

/** Listens on the window, since the first click may have put another control under the pointer. */
function ignoreRepeatedClicks(event: MouseEvent): void {
  if (event.detail > 1) {
    event.preventDefault();
    event.stopPropagation();
  } else removeEventListener('click', ignoreRepeatedClicks, true);
}

export function Button({ look = 'plain', icon: Icon, once, className, children, ...rest }: ButtonProps) {
  const guard = once || look === 'primary' ? () => addEventListener('click', ignoreRepeatedClicks, true) : undefined;
  return (
    <button type="button" className={clsx('button', look, className)} onClickCapture={guard} {...rest}>
      {Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}

export function IconButton({ label, title = label, ...rest }: ButtonProps & { icon: LucideIcon; label: string }) {
  return <Button look="quiet" className="icon" aria-label={label} title={title} {...rest} />;
}

export function DeleteButton(props: ButtonProps & { label: string }) {
  return <IconButton once icon={Trash2} {...props} />;
}

export function LinkButton({ className, ...rest }: ComponentProps<'button'>) {
  return <button type="button" className={clsx('link-button', className)} {...rest} />;
}

type SelectProps<T> = Omit<ComponentProps<'select'>, 'value' | 'onChange'> & {
  value: T;
  options: readonly (readonly [value: T, label: string])[];
  onChange(value: NoInfer<T>): void;
};

export function Select<T extends string>({ options, onChange, className, ...rest }: SelectProps<T>) {
  return (
    <select className={clsx('input', className)} onChange={(event) => onChange(event.target.value as T)} {...rest}>
      {options.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

type TextProps<Tag extends 'input' | 'textarea'> = Omit<ComponentProps<Tag>, 'onChange'> & {
  onChange(text: string): void;
};

export function TextInput({ onChange, className, ...rest }: TextProps<'input'>) {
  return (
    <input
      className={clsx('input', className)}
      spellCheck={false}
      autoComplete="off"
      onChange={(event) => onChange(event.target.value)}
      {...rest}
    />
  );
}

export function TextArea({ onChange, className, ...rest }: TextProps<'textarea'>) {
  return (
    <textarea
      className={clsx('input', className)}
      spellCheck={false}
      rows={2}
      onChange={(event) => onChange(event.target.value)}
      {...rest}
    />
  );
}

export function Checkbox({
  onChange,
  children,
  title,
  ...rest
}: Omit<ComponentProps<'input'>, 'onChange'> & { onChange(on: boolean): void }) {
  return (
    <label className="check" title={title}>
      <input type="checkbox" onChange={(event) => onChange(event.target.checked)} {...rest} />
      {children}
    </label>
  );
}

export function Radio({ children, ...rest }: ComponentProps<'input'>) {
  return (
    <label className="check">
      <input type="radio" {...rest} />
      {children}
    </label>
  );
}

interface FieldProps {
  label: ReactNode;
  term?: TermName;
  className?: string;
  children: ReactNode;
}

export function Field({ label, term, className, children }: FieldProps) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is the child
    <label className={clsx('field', className)} {...explained(term)}>
      <span className={term && 'term'}>{label}</span>
      {children}
    </label>
  );
}
