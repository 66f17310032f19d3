import { BookA } from 'lucide-react';
import { useState } from 'react';
import { byteSize } from '../../../core/support/words';
import type { Trace } from '../../../core/trace/trace';
import { type Tokenizer, useDropTarget } from '../../data/tokenizers';
import { Button } from '../../ui/controls';
import { lazyDialog, Notice } from '../../ui/feedback';
import { runCommand, useCommands } from '../commands/handlers';

const TokenizerDialog = lazyDialog(() => import('./TokenizerDialog'));

export function TokenizerButton({ tokenizer }: { tokenizer: Tokenizer }) {
  const [open, setOpen] = useState(false);
  useCommands({ chooseTokenizer: () => setOpen(true) });
  useDropTarget(tokenizer);
  const { status } = tokenizer;
  const name =
    status?.state === 'ready'
      ? status.name
          .replace(/\/tokenizer\.json$/, '')
          .split('/')
          .at(-1)
      : status?.state === 'loading'
        ? 'loading…'
        : 'none';
  return (
    <>
      <Button
        look="quiet"
        icon={BookA}
        // The name gets only the room that the tabs leave. If both shrank, the tabs would wrap for want of a pixel.
        style={{ flex: '1000 0 28px', minWidth: 28, maxWidth: 'max-content' }}
        aria-label={`Tokenizer: ${name}`}
        title={`Tokenizer: ${name}. Click to choose another.`}
        onClick={() => setOpen(true)}
      >
        <span className="clip">{name}</span>
      </Button>
      {open && <TokenizerDialog tokenizer={tokenizer} onClose={() => setOpen(false)} />}
    </>
  );
}

export function TokenizerNotice({
  trace,
  tokenizer,
  mismatch,
}: {
  trace: Trace;
  tokenizer: Tokenizer;
  mismatch?: string;
}) {
  const { status, lost, idsOnly, retry } = tokenizer;
  const choose = <Button onClick={() => runCommand('chooseTokenizer')}>Choose</Button>;
  if (mismatch) {
    return (
      <Notice tone="warning" actions={choose}>
        <strong>The tokenizer {status?.name} does not match this trace:</strong> {mismatch}. The ids are right, but the
        text shown is not.
      </Notice>
    );
  }
  if (lost && status?.state === 'ready') {
    return (
      <Notice tone="warning" actions={choose}>
        <strong>The chosen tokenizer {lost.name} is missing:</strong> {lost.reasons.join('; ')}. The one given by{' '}
        <code>--tokenizer</code> is used.
      </Notice>
    );
  }
  const serverSentText = trace.nodes.every((node) => !node.tokenIds.length || node.pieces?.[0]);
  if (status?.state === 'ready' || idsOnly || serverSentText) return null;
  if (status?.state === 'loading') {
    if (!status.receivedBytes) return null;
    return (
      <Notice tone="info">
        Downloading the tokenizer of {status.name}: {byteSize(status.receivedBytes)}
        {status.totalBytes ? ` of ${byteSize(status.totalBytes)} ` : ' '}
        <progress
          aria-label="Tokenizer download"
          value={status.totalBytes && status.receivedBytes}
          max={status.totalBytes}
        />
      </Notice>
    );
  }
  return (
    <Notice
      tone="warning"
      actions={
        <>
          {status && <Button onClick={retry}>Retry</Button>}
          {choose}
        </>
      }
    >
      <strong>No tokenizer, so ids are shown beside each message.</strong>{' '}
      {status ? `Looked for ${status.name}: ${status.reasons.join('; ')}.` : 'This trace names no model.'} Choose one,
      or start with <code>--tokenizer</code>.
    </Notice>
  );
}
