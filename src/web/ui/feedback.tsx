import { CircleAlert, Info, TriangleAlert } from 'lucide-react';
import { type ComponentType, lazy, type ReactNode, Suspense, useState } from 'react';
import { ErrorBoundary, type FallbackProps } from 'react-error-boundary';
import { errorText } from '../../core/support/words';
import { CopyButton } from './clipboard';
import { Button } from './controls';
import { isMissingCode, reloadIfServed } from './missing-code';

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

function useRecovery({ error, resetErrorBoundary }: FallbackProps) {
  const [isUnserved, setUnserved] = useState(false);
  if (!isMissingCode(error)) return { cause: errorText(error), retry: () => resetErrorBoundary() };
  return {
    cause: isUnserved
      ? 'Its code could not be fetched, and the server does not answer. Is it still running?'
      : 'Its code could not be fetched. Retry reloads the page.',
    retry: () => reloadIfServed().catch(() => setUnserved(true)),
  };
}

function PaneFailure(props: FallbackProps) {
  const { cause, retry } = useRecovery(props);
  return <ErrorState title="This pane failed" error={cause} onRetry={retry} />;
}

/** Keeps a failure, or a wait for code, inside one pane. It clears when `resetKey` changes. */
export function Contained({ resetKey, children }: { resetKey?: unknown; children: ReactNode }) {
  return (
    <ErrorBoundary resetKeys={[resetKey]} FallbackComponent={PaneFailure}>
      <Suspense fallback={<Loading>Loading…</Loading>}>{children}</Suspense>
    </ErrorBoundary>
  );
}

function PopupFailure({ onClose, ...props }: FallbackProps & { onClose(): void }) {
  const { cause, retry } = useRecovery(props);
  const actions = (
    <>
      <Button autoFocus onClick={retry}>
        Retry
      </Button>
      <Button onClick={onClose}>Close</Button>
    </>
  );
  return (
    <div className="dialog">
      <Notice tone="error" actions={actions}>
        <strong>That could not be opened.</strong> {cause}
      </Notice>
    </div>
  );
}

interface PopupProps {
  /** Stays in place while the code is awaited, or has failed. */
  trigger?: ReactNode;
  onClose(): void;
  children: ReactNode;
}

/** `Contained` for a dialog or a menu, which has no pane of its own and must not take down its opener's. */
export function ContainedPopup({ trigger, onClose, children }: PopupProps) {
  return (
    <ErrorBoundary
      fallbackRender={(props) => (
        <>
          {trigger}
          <PopupFailure {...props} onClose={onClose} />
        </>
      )}
    >
      <Suspense fallback={trigger}>{children}</Suspense>
    </ErrorBoundary>
  );
}

export function lazyDialog<Props extends { onClose(): void }>(load: () => Promise<{ default: ComponentType<Props> }>) {
  const Loaded = lazy(load);
  return (props: Props) => (
    <ContainedPopup onClose={props.onClose}>
      <Loaded {...props} />
    </ContainedPopup>
  );
}
