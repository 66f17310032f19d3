import { ClipboardPaste, FilePlus2 } from 'lucide-react';
import { useMemo, useState } from 'react';
import { editableProtocolOf } from '../../../core/protocols';
import { CommandButton } from '../../components/commands/CommandButton';
import { useCommands } from '../../components/commands/handlers';
import { MessageEditor } from '../../components/request/MessageEditor';
import { useFieldProblem } from '../../components/request/ParsedField';
import { SendButton } from '../../components/request/SendButton';
import { type SlotProps, useSlots } from '../../components/slots';
import { hasServer } from '../../data/environment';
import { Button, Checkbox, IconButton } from '../../ui/controls';
import { Notice } from '../../ui/feedback';
import { JsonEditor } from '../../ui/JsonEditor';
import { Scrolling, Section } from '../../ui/layout';
import { Tabs } from '../../ui/Tabs';
import { ContinueButtons } from './ContinueButtons';
import { startConversation, useConversation } from './conversation';
import { changeDraft, problemInTyped, setField, typeBody, useDraft } from './draft';
import { HistoryList } from './HistoryList';
import { useHistory } from './history';
import { LocalModel } from './LocalModel';
import { Outgoing } from './Outgoing';
import { PasteCurlDialog } from './PasteCurlDialog';
import { requestSchemaOf } from './request-fields';
import { ServerPicker } from './ServerPicker';
import { CaptureSettings, SamplingSettings, ToolSettings } from './Settings';
import type { Target } from './target';

type Pane = 'form' | 'json' | 'outgoing' | 'history';

export function Composer({ target, onSend }: { target: Target; onSend(): void }) {
  const { UpstreamsDialog } = useSlots();
  const { draft, typed, notice } = useDraft();
  const stop = useConversation((state) => state.inFlight?.stop);
  const history = useHistory();
  const [pane, setPane] = useState<Pane>('form');
  const [editing, setEditing] = useState<SlotProps['UpstreamsDialog']['start']>();
  const [pasting, setPasting] = useState(false);

  const typedProblem = useMemo(() => problemInTyped(typed), [typed]);
  const fieldProblem = useFieldProblem();
  const problem = typedProblem ? `JSON: ${typedProblem}` : fieldProblem;
  useCommands({
    newConversation: () => startConversation(),
    editUpstreams: () => setEditing({ name: target.upstream?.name }),
  });

  const tabs = [
    { id: 'form', label: 'Form' },
    { id: 'json', label: 'JSON' },
    { id: 'outgoing', label: 'Outgoing' },
    { id: 'history', label: 'History', count: history.entries.length },
  ] as const;
  const tools = (
    <span className="row" style={{ gap: 0, flex: 'none' }}>
      <IconButton icon={ClipboardPaste} label="Paste a curl command" onClick={() => setPasting(true)} />
      <CommandButton id="newConversation" icon={FilePlus2} />
    </span>
  );
  const { before } = notice ?? {};
  const undo = before && <Button onClick={() => changeDraft(before)}>Undo</Button>;
  const protocol = editableProtocolOf(draft.dialect);
  const schema = useMemo(() => requestSchemaOf(protocol), [protocol]);
  return (
    <>
      <Tabs label="Request" tabs={tabs} value={pane} onChange={setPane} aside={tools}>
        {pane === 'form' && (
          <Scrolling label="Request form" className="request-form">
            <ServerPicker target={target} />
            <Section title="Messages">
              <MessageEditor body={draft.body} form={protocol.form} setField={setField} />
            </Section>
            {target.upstream && <CaptureSettings target={target} />}
            <SamplingSettings />
            <ToolSettings />
          </Scrolling>
        )}
        {pane === 'json' && (
          <JsonEditor
            label="The request as JSON"
            text={typed ?? JSON.stringify(draft.body, null, 2)}
            schema={schema}
            onChange={typeBody}
          />
        )}
        {pane === 'outgoing' && <Outgoing target={target} />}
        {pane === 'history' && <HistoryList />}
      </Tabs>
      <div className="send-bar">
        {hasServer && <LocalModel />}
        {history.storageProblem && <Notice tone="warning">{history.storageProblem}</Notice>}
        {history.serverProblem && <Notice tone="warning">{history.serverProblem}</Notice>}
        {notice && (
          <Notice tone="info" actions={undo}>
            {notice.text}
          </Notice>
        )}
        {problem && <Notice tone="error">{problem}</Notice>}
        <div className="row padded">
          <SendButton label="Send" send={!problem && !target.pending && onSend} stop={stop} />
          <Checkbox
            checked={target.body.stream === true}
            disabled={
              protocol.takesTokenFields &&
              target.upstream &&
              draft.capture.mode !== 'off' &&
              (draft.capture.mode === 'exact' || draft.capture.trainingMetadata)
            }
            onChange={(on) => setField(['stream'], on)}
          >
            Stream
          </Checkbox>
          <span className="grow" />
          <ContinueButtons target={target} />
        </div>
      </div>
      {editing && (
        <UpstreamsDialog
          start={editing}
          onSaved={(upstream) => changeDraft({ upstream })}
          onClose={() => setEditing(undefined)}
        />
      )}
      {pasting && <PasteCurlDialog onClose={() => setPasting(false)} onServerNeeded={setEditing} />}
    </>
  );
}
