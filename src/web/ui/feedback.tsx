import { CircleAlert, Info, TriangleAlert } from 'lucide-react';
import { type ReactNode, Suspense } from 'react';
import { ErrorBoundary } from 'react-error-boundary';
import { errorText } from '../../core/support/words';
import { CopyButton } from './clipboard';
import { Button } from './controls';

export const TONE_ICONS = { error: CircleAlert, warning: TriangleAlert, info: Info };

interface NoticeProps {
  tone: keyof typeof TONE_ICONS;
  actions?: ReactNode;
  children: ReactNode;
}

export function Notice({ tone, actions, children }: NoticeProps) {
  const Icon = TONE_ICONS[tone];
  return (
    <div className="notice" data-tone={tone} role={tone === 'error' ? 'alert' : 'status'}>
      <Icon aria-hidden />
      <div className="notice-text" tabIndex={tone === 'info' ? undefined : 0}>
        {children}
      </div>
      {actions}
    </div>
  );
}

export function EmptyState({ title, actions, children }: { title: string; actions?: ReactNode; children?: ReactNode }) {
  return (
    <div className="empty">
      <h2>{title}</h2>
      <div>{children}</div>
      {actions && <div className="row">{actions}</div>}
    </div>
  );
}

export function ErrorState({ title, error, onRetry }: { title: string; error: unknown; onRetry(): void }) {
  const actions = (
    <>
      <Button onClick={onRetry}>Retry</Button>
      <CopyButton labelled label="Copy error" text={() => errorText(error)} />
    </>
  );
  return (
    <EmptyState title={title} actions={actions}>
      <span role="alert">{errorText(error)}</span>
    </EmptyState>
  );
}

export function Loading({ children }: { children: ReactNode }) {
  return (
    <div className="empty loading" role="status">
      <div>{children}</div>
    </div>
  );
}

/** Keeps a failure, or a wait for code, inside one pane. It clears when `resetKey` changes. */
export function Contained({ resetKey, children }: { resetKey?: unknown; children: ReactNode }) {
  return (
    <ErrorBoundary
      resetKeys={[resetKey]}
      fallbackRender={({ error, resetErrorBoundary }) => (
        <ErrorState title="This pane failed" error={error} onRetry={resetErrorBoundary} />
      )}
    >
      <Suspense fallback={<Loading>Loading…</Loading>}>{children}</Suspense>
    </ErrorBoundary>
  );
}
