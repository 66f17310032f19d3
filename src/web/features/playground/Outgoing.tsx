import { urlAt } from '../../../core/engines/upstream';
import { protocolOf } from '../../../core/protocols';
import { ellipsis } from '../../../core/support/words';
import { CopyButton } from '../../ui/clipboard';
import { Scrolling } from '../../ui/layout';
import { SNIPPETS } from './snippets';
import type { Target } from './target';

/** The body exactly as Send will post it, with the fields that were added for this kind of server. */
export function Outgoing({ target: { draft, upstream, path, headers, body } }: { target: Target }) {
  const url = urlAt(upstream?.url ?? 'http://localhost:8000', path);
  // The proxy sends a server's key in both headers, since servers differ in which they read.
  const forKey = upstream && upstream.key !== 'none' ? ['authorization', protocolOf(draft.dialect).keyHeader] : [];
  const keyHeaders = (draft.pasted?.keyHeader ? [draft.pasted.keyHeader] : forKey).filter((name) => name !== undefined);
  const call = { url, headers, body, keyHeaders };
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
        {headers.map(([name, value]) => (
          <p key={name} className="mono muted">
            {name}: {value}
          </p>
        ))}
        {upstream?.rewrites && !protocolOf(draft.dialect).readPrompts && (
          <p className="small tone-warning">
            The proxy then applies this server's {upstream.rewrites.join(' and ')}; its recording shows the result.
          </p>
        )}
        <pre>{ellipsis(JSON.stringify(body, null, 2), 200_000)}</pre>
      </Scrolling>
    </>
  );
}
