import { ImageIcon } from 'lucide-react';
import { useState } from 'react';
import { ellipsis } from '../../../core/support/words';
import { isExported } from '../../data/environment';
import { Button } from '../../ui/controls';

/** A trace is untrusted, and fetching an address tells its owner that it was read. So remote images wait for a click. */
export function MessageImage({ url }: { url: string }) {
  const [allowed, setAllowed] = useState<string>();
  const [failed, setFailed] = useState<string>();
  const canLoad = !isExported && /^https?:\/\//i.test(url);
  if (failed === url || !(canLoad || url.startsWith('data:image/'))) {
    return <span className="small muted">This image cannot be shown: {ellipsis(url, 80)}</span>;
  }
  if (canLoad && allowed !== url) {
    return (
      <span className="row small">
        <Button icon={ImageIcon} onClick={() => setAllowed(url)}>
          Load image
        </Button>
        <span className="clip muted">{url}</span>
      </span>
    );
  }
  return (
    <img
      className="message-image"
      src={url}
      alt="Attached to the message"
      referrerPolicy="no-referrer"
      onError={() => setFailed(url)}
    />
  );
}
