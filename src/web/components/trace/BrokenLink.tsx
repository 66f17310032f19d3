import type { ReactNode } from 'react';
import { Button } from '../../ui/controls';
import { Notice } from '../../ui/feedback';

/** Says what the URL names that the trace lacks. */
export function BrokenLink({ onDismiss, children }: { onDismiss(): void; children: ReactNode }) {
  return (
    <div className="broken-link">
      <Notice tone="warning" actions={<Button onClick={onDismiss}>Dismiss</Button>}>
        {children}
      </Notice>
    </div>
  );
}
