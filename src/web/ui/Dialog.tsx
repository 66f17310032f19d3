import { X } from 'lucide-react';
import { Dialog as Radix } from 'radix-ui';
import { type ReactNode, useState } from 'react';
import { IconButton } from './controls';

interface DialogProps {
  title: string;
  width?: number;
  /** Leaves out the heading and padding. */
  bare?: boolean;
  onClose(): void;
  children: ReactNode;
}

/** Open for as long as it is rendered. */
export function Dialog({ title, width = 520, bare, onClose, children }: DialogProps) {
  const [opener] = useState(document.activeElement);
  const restoreFocus = (event: Event) => {
    event.preventDefault();
    if (opener instanceof HTMLElement && document.activeElement === document.body) opener.focus();
  };
  return (
    <Radix.Root open onOpenChange={onClose}>
      <Radix.Portal>
        <Radix.Overlay className="overlay" />
        <Radix.Content
          className="dialog"
          style={{ width }}
          aria-describedby={undefined}
          onCloseAutoFocus={restoreFocus}
        >
          {bare ? (
            <>
              <Radix.Title className="visually-hidden">{title}</Radix.Title>
              {children}
            </>
          ) : (
            <>
              <header>
                <Radix.Title>{title}</Radix.Title>
                <IconButton icon={X} label="Close" tabIndex={-1} onClick={onClose} />
              </header>
              <div className="dialog-body" tabIndex={0}>
                {children}
              </div>
            </>
          )}
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}
