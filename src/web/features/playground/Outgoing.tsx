import { useState } from 'react';
import { ellipsis, errorText } from '../../../core/support/words';
import { queryClient } from '../../data/query-client';
import { upstreamsQuery } from '../../data/upstreams';
import { CopyButton } from '../../ui/clipboard';
import { Button, TextArea } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Scrolling } from '../../ui/layout';
import { changeDraft, useDraft } from './draft';
import { parseCurl } from './parse-curl';
import { SNIPPETS } from './snippets';
import type { Target } from './target';

/** The body exactly as Send will post it, with the fields that were added for this kind of server. */
export function Outgoing({ target: { upstream, path, headers, body } }: { target: Target }) {
  const url = (upstream?.url ?? 'http://localhost:8000') + path;
  const call = { url, headers, body, needsKey: upstream !== undefined && upstream.key !== 'none' };
  return (
    <>
      <div className="toolbar">
        {Object.entries(SNIPPETS).map(([language, write]) => (
          <CopyButton key={language} labelled label={language} text={() => write(call)} />
        ))}
        <CopyButton labelled label="Body" text={() => JSON.stringify(body)} />
      </div>
      <Scrolling label="Outgoing request" className="padded outgoing">
        <p className="mono muted">POST {upstream ? url : path}</p>
        {upstream?.rewrites && (
          <p className="small tone-warning">
            The proxy then applies this server's {upstream.rewrites.join(' and ')}; its recording shows the result.
          </p>
        )}
        <pre>{ellipsis(JSON.stringify(body, null, 2), 200_000)}</pre>
      </Scrolling>
    </>
  );
}

export function PasteCurlDialog({ onClose, onUnknownServer }: { onClose(): void; onUnknownServer(url: string): void }) {
  const [text, setText] = useState('');
  const [problem, setProblem] = useState<string>();
  const load = () => {
    try {
      const { baseUrl, protocol, body, droppedHeaders } = parseCurl(text);
      const sameHost = (url: string) =>
        url.replace('//localhost', '//127.0.0.1') === baseUrl.replace('//localhost', '//127.0.0.1');
      const known = queryClient
        .getQueryData(upstreamsQuery.queryKey)
        ?.find(({ name, url }) => sameHost(url) || baseUrl.endsWith(`/proxy/${name}`));
      const { capture, upstream } = useDraft.getState().draft;
      const notes = [
        'Loaded the command, with nothing added to it.',
        !known && `Its server, ${baseUrl}, was not among yours.`,
        droppedHeaders.length > 0 && `Headers not loaded: ${droppedHeaders.join(', ')}.`,
      ];
      changeDraft(
        { upstream: known?.name ?? upstream, dialect: protocol, body, capture: { ...capture, mode: 'off' } },
        notes.filter(Boolean).join(' '),
      );
      onClose();
      if (!known) onUnknownServer(baseUrl);
    } catch (error) {
      setProblem(errorText(error));
    }
  };
  return (
    <Dialog title="Paste a curl command" width={640} onClose={onClose}>
      <TextArea
        className="mono"
        style={{ minHeight: 140 }}
        aria-label="curl command"
        autoFocus
        placeholder="curl http://localhost:8000/v1/chat/completions -d '{…}'"
        value={text}
        onChange={setText}
      />
      <div className="row">
        <Button look="primary" disabled={!text.trim()} onClick={load}>
          Load
        </Button>
        <span className="small tone-error" role="alert">
          {problem}
        </span>
      </div>
    </Dialog>
  );
}
