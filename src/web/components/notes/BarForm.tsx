import { type KeyboardEvent, type ReactNode, useState } from 'react';

interface BarFormProps {
  label: string;
  /** Resolves to true once the form has done its work. */
  onSubmit(): Promise<boolean>;
  onClose(): void;
  children(close: () => void): ReactNode;
}

/** Not a dialog, which would hide the tokens, and whose code would still be loading when the typing starts. */
export function BarForm({ label, onSubmit, onClose, children }: BarFormProps) {
  const [opener] = useState(document.activeElement);
  const close = () => {
    if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    onClose();
  };
  const onKeyDown = ({ key, ctrlKey, metaKey, nativeEvent, currentTarget }: KeyboardEvent<HTMLFormElement>) => {
    if (key === 'Escape' && !nativeEvent.isComposing) close();
    if (key === 'Enter' && (ctrlKey || metaKey)) currentTarget.requestSubmit();
  };
  return (
    <form
      className="bar-form stack"
      aria-label={label}
      onKeyDown={onKeyDown}
      onSubmit={async (event) => {
        event.preventDefault();
        if (await onSubmit()) close();
      }}
    >
      {children(close)}
    </form>
  );
}
