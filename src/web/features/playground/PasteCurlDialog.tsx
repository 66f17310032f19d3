import { useState } from 'react';
import { errorText } from '../../../core/support/words';
import type { SlotProps } from '../../components/slots';
import { queryClient } from '../../data/query-client';
import { upstreamsQuery } from '../../data/upstreams';
import { Button, TextArea } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { startConversation } from './conversation';
import { replaceDraft, useDraft } from './draft';
import { type PastedCall, parseCurl } from './parse-curl';

type ServerToEdit = SlotProps['UpstreamsDialog']['start'];

const withLoopback = (url: string) => url.replace('//localhost', '//127.0.0.1');

/** Starts a conversation with the call as its draft. Gives the server that must be added, or given its key, first. */
function loadCall(call: PastedCall): ServerToEdit | undefined {
  const { baseUrl, protocol, body, headers, keyHeader, key, droppedHeaders, unsetVariables } = call;
  const upstreams = queryClient.getQueryData(upstreamsQuery.queryKey) ?? [];
  const direct = upstreams.find(({ url }) => withLoopback(url) === withLoopback(baseUrl));
  const known = direct ?? upstreams.find(({ name }) => name === /\/proxy\/([^/]+)(\/s\/[^/]+)?$/.exec(baseUrl)?.[1]);
  startConversation(true);
  const { capture } = useDraft.getState().draft;
  const notes = [
    'Loaded the command as a new conversation, with nothing added to it.',
    !known && `Its server, ${baseUrl}, was not among yours.`,
    droppedHeaders.length > 0 && `Headers not loaded: ${droppedHeaders.join(', ')}.`,
    unsetVariables.length > 0 && `It does not set ${unsetVariables.join(', ')}, so the body holds that as written.`,
  ];
  replaceDraft(
    {
      upstream: known?.name ?? baseUrl,
      dialect: protocol,
      body,
      capture: { ...capture, mode: 'off' },
      pasted: { headers, keyHeader, earlierCapture: capture },
    },
    notes.filter(Boolean).join(' '),
  );
  if (!known) return { url: baseUrl, apiKey: key };
  return keyHeader && direct?.key === 'none' ? { name: direct.name, apiKey: key } : undefined;
}

export function PasteCurlDialog({
  onClose,
  onServerNeeded,
}: {
  onClose(): void;
  onServerNeeded(server?: ServerToEdit): void;
}) {
  const [text, setText] = useState('');
  const [problem, setProblem] = useState<string>();
  const load = () => {
    try {
      onServerNeeded(loadCall(parseCurl(text)));
      onClose();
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
