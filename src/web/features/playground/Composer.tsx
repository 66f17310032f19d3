import { ClipboardPaste, FilePlus2 } from 'lucide-react';
import { useMemo, useState } from 'react';
import { protocolOf } from '../../../core/protocols';
import { CommandButton } from '../../components/commands/CommandButton';
import { useCommands } from '../../components/commands/handlers';
import { MessageEditor } from '../../components/request/MessageEditor';
import { TypoNotice } from '../../components/request/ParsedField';
import { SendButton } from '../../components/request/SendButton';
import { FormName, useTypo } from '../../components/request/typos';
import { type SlotProps, useSlots } from '../../components/slots';
import { hasServer } from '../../data/environment';
import { Button, Checkbox, IconButton } from '../../ui/controls';
import { Notice } from '../../ui/feedback';
import { JsonEditor } from '../../ui/JsonEditor';
import { Scrolling, Section } from '../../ui/layout';
import { Tabs } from '../../ui/Tabs';
import { UndoNotice } from '../../ui/undo';
import { ContinueButtons } from './ContinueButtons';
import { historyUndo, startConversation, useConversation } from './conversation';
import { changeDraft, changeServer, draftUndo, FORM, problemInTyped, setField, typeBody, useDraft } from './draft';
import { HistoryList } from './HistoryList';
import { useHistory } from './history';
import { LocalModel } from './LocalModel';
import { Outgoing } from './Outgoing';
import { PasteCurlDialog } from './PasteCurlDialog';
import { RawPromptEditor } from './RawPromptEditor';
import { requestSchemaOf } from './request-fields';
import { ServerPicker } from './ServerPicker';
import { CaptureSettings, SamplingSettings, ToolSettings } from './Settings';
import type { Target } from './target';

type Pane = 'form' | 'json' | 'outgoing' | 'history';

export function Composer({ target, onSend }: { target: Target; onSend(): void }) {
  const { UpstreamsDialog } = useSlots();
  const { draft, typed, refusal } = useDraft();
  const stop = useConversation((state) => state.inFlight?.stop);
  const conversation = useConversation((state) => state.trace.id);
  const history = useHistory();
  const [pane, setPane] = useState<Pane>('form');
  const [editing, setEditing] = useState<SlotProps['UpstreamsDialog']['start']>();
  const [pasting, setPasting] = useState(false);

  const typedProblem = useMemo(() => problemInTyped(typed), [typed]);
  const typo = useTypo(FORM);
  const canSend = !typedProblem && !typo && !target.pending && !target.isMissing;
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
  const discardTyped = (
    <Button
      once
      title="Go back to the request as it last could be read"
      onClick={() => changeDraft({ body: draft.body }, 'Discarded the text that could not be read.')}
    >
      Discard
    </Button>
  );
  // A pasted command names its server by URL until it is added.
  const missingServer = target.name.includes('/') ? { url: target.name } : { name: target.name };
  const onSaved = (upstream: string) => {
    // A pasted command's model belongs to the server that is being added for it.
    if (upstream === target.name || editing?.url) changeDraft({ upstream });
    else changeServer(upstream);
  };
  const protocol = protocolOf(draft.dialect);
  const schema = useMemo(() => requestSchemaOf(protocol), [protocol]);
  return (
    <>
      <Tabs label="Request" tabs={tabs} value={pane} onChange={setPane} aside={tools}>
        {pane === 'form' && (
          <Scrolling label="Request form" className="request-form">
            <FormName value={FORM}>
              {/* Fixing the JSON would overwrite what was edited here meanwhile. */}
              <fieldset disabled={typedProblem !== undefined}>
                <ServerPicker target={target} />
                {protocol.form ? (
                  <Section title="Messages">
                    <MessageEditor
                      key={conversation + draft.dialect}
                      body={draft.body}
                      form={protocol.form}
                      setField={setField}
                    />
                  </Section>
                ) : (
                  <RawPromptEditor />
                )}
                {target.upstream && <CaptureSettings target={target} />}
                <SamplingSettings />
                {protocol.form && <ToolSettings />}
              </fieldset>
            </FormName>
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
        {pane === 'history' && (
          <>
            <HistoryList />
            <UndoNotice of={historyUndo} />
          </>
        )}
      </Tabs>
      <div className="send-bar">
        {hasServer && <LocalModel />}
        {history.storageProblem && <Notice tone="warning">{history.storageProblem}</Notice>}
        {history.serverProblem && <Notice tone="warning">{history.serverProblem}</Notice>}
        <UndoNotice of={draftUndo} />
        {refusal && <Notice tone="warning">{refusal}</Notice>}
        {target.isMissing && !target.problem && (
          <Notice tone="error" actions={<Button onClick={() => setEditing(missingServer)}>Add it</Button>}>
            This request is for "{target.name}", which is not among your servers. Add it, or choose another in the form.
          </Notice>
        )}
        {typedProblem && (
          <Notice tone="error" actions={discardTyped}>
            JSON: {typedProblem}
            {pane === 'form' && '. Fix it in the JSON tab to use the form again.'}
          </Notice>
        )}
        {typo && <TypoNotice typo={typo} />}
        <div className="row padded">
          <SendButton label="Send" send={canSend && onSend} stop={stop} />
          <Checkbox
            checked={target.body.stream === true}
            disabled={
              (protocol.takesTokenFields || !protocol.form) &&
              target.upstream &&
              draft.capture.mode !== 'off' &&
              (draft.capture.mode === 'exact' || (protocol.takesTokenFields && draft.capture.trainingMetadata))
            }
            onChange={(on) => setField(['stream'], on)}
          >
            Stream
          </Checkbox>
          <span className="grow" />
          {!typedProblem && <ContinueButtons target={target} />}
        </div>
      </div>
      {editing && <UpstreamsDialog start={editing} onSaved={onSaved} onClose={() => setEditing(undefined)} />}
      {pasting && <PasteCurlDialog onClose={() => setPasting(false)} onServerNeeded={setEditing} />}
    </>
  );
}
