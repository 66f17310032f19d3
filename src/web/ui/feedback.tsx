import { CircleAlert, Info, TriangleAlert } from 'lucide-react';
import { type ComponentType, lazy, type ReactNode, Suspense, useEffect, useReducer, useState } from 'react';
import { ErrorBoundary, type FallbackProps, useErrorBoundary } from 'react-error-boundary';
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

interface FailureProps {
  title: string;
  error: unknown;
  onRetry(): void;
}

function useRecovery(error: unknown, onRetry: () => void) {
  const [isUnserved, setUnserved] = useState(false);
  if (!isMissingCode(error)) return { cause: errorText(error), retry: () => onRetry() };
  return {
    cause: isUnserved
      ? 'Its code could not be fetched, and the server does not answer. Is it still running?'
      : 'Its code could not be fetched. Retry reloads the page.',
    retry: () => reloadIfServed().catch(() => setUnserved(true)),
  };
}

export function ErrorState({ title, error, onRetry }: FailureProps) {
  const { cause, retry } = useRecovery(error, onRetry);
  const actions = (
    <>
      <Button onClick={retry}>Retry</Button>
      <CopyButton labelled label="Copy error" text={() => errorText(error)} />
    </>
  );
  return (
    <EmptyState title={title} actions={actions}>
      <span role="alert">{cause}</span>
    </EmptyState>
  );
}

/** For a failure that leaves the rest of its pane of use. */
export function ErrorNotice({ title, error, onRetry }: FailureProps) {
  const { cause, retry } = useRecovery(error, onRetry);
  return (
    <Notice tone="error" actions={<Button onClick={retry}>Retry</Button>}>
      <strong>{title}.</strong> {cause}
    </Notice>
  );
}

export function Loading({ children }: { children: ReactNode }) {
  return (
    <div className="empty loading" role="status">
      <div>{children}</div>
    </div>
  );
}

function PaneFailure({ error, resetErrorBoundary }: FallbackProps) {
  return <ErrorState title="This pane failed" error={error} onRetry={resetErrorBoundary} />;
}

/** Keeps a failure, or a wait for code, inside one pane. It clears when `resetKey` changes. */
export function Contained({ resetKey, children }: { resetKey?: unknown; children: ReactNode }) {
  return (
    <ErrorBoundary resetKeys={[resetKey]} FallbackComponent={PaneFailure}>
      <Suspense fallback={<Loading>Loading…</Loading>}>{children}</Suspense>
    </ErrorBoundary>
  );
}

/** `lazy` for what fills a pane. React shows a fallback for at least 300 ms, however soon the code arrives. */
export function lazyView<Props extends object>(load: () => Promise<{ default: ComponentType<Props> }>) {
  let Loaded: ComponentType<Props> | undefined;
  const preload = async () => {
    Loaded = (await load()).default;
  };
  // biome-ignore lint/correctness/noComponentHookFactories: like `lazy`, this is called once, as a module loads
  function View(props: Props) {
    const [, redraw] = useReducer(() => ({}), {});
    const { showBoundary } = useErrorBoundary();
    const isLoaded = Loaded !== undefined;
    useEffect(() => {
      if (!isLoaded) preload().then(redraw, showBoundary);
    }, [isLoaded, showBoundary]);
    return Loaded ? <Loaded {...props} /> : <Loading>Loading…</Loading>;
  }
  // A failure shows when the view is opened.
  return Object.assign(View, { preload: () => void preload().catch(() => undefined) });
}

function PopupFailure({ error, resetErrorBoundary, onClose }: FallbackProps & { onClose(): void }) {
  const { cause, retry } = useRecovery(error, resetErrorBoundary);
  const actions = (
    <>
      <Button autoFocus onClick={retry}>
        Retry
      </Button>
      <Button onClick={onClose}>Close</Button>
    </>
  );
  return (
    <div className="dialog" role="dialog" aria-label="Failure" onKeyDown={({ key }) => key === 'Escape' && onClose()}>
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
