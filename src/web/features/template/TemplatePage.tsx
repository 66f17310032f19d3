import './template.css';
import { useMutation } from '@tanstack/react-query';
import { use } from 'react';
import { WithNavigator } from '../../components/Panes';
import { useParam } from '../../data/url';
import { ErrorNotice, Notice } from '../../ui/feedback';
import { useIsNarrowerThan } from '../../ui/hooks';
import { JsonEditor } from '../../ui/JsonEditor';
import { Split, usePaneSize } from '../../ui/Split';
import { restored, type Side, useDraft, useSide, useStorageProblem } from './draft';
import { openForSameModel, openModel } from './open';
import { Results } from './Results';
import { RolloutResults } from './RolloutResults';
import { TemplatePane } from './TemplatePane';

export default function TemplatePage() {
  use(restored());
  const input = useParam('try') ?? 'scripted';
  const side = useSide();
  const width = useIsNarrowerThan(1500) ? 420 : 640;
  const { problem } = useStorageProblem();
  const opening = useMutation({
    mutationFn: ([into, what]: [Side, string | File]) =>
      typeof what === 'string' ? openModel(into, what) : openForSameModel(into, what),
  });
  const open = (what: string | File) => opening.mutate([side, what]);
  const notices = (
    <>
      {problem && <Notice tone="warning">This browser cannot keep your work through a reload: {problem}</Notice>}
      {opening.isPending && <Notice tone="info">Reading the template and its tokenizer…</Notice>}
      {opening.isError && (
        <ErrorNotice
          title="Nothing was opened"
          error={opening.error}
          onRetry={() => opening.mutate(opening.variables)}
        />
      )}
    </>
  );
  const conversationPane = usePaneSize(Math.round(innerHeight * 0.38));
  const editors = (
    <Split
      {...conversationPane}
      side="bottom"
      name="the conversation"
      smallest={100}
      pane={input === 'conversation' ? <ConversationEditor /> : undefined}
    >
      <TemplatePane notices={notices} onOpen={open} />
    </Split>
  );
  return (
    <WithNavigator width={width} navigator={editors}>
      {input === 'rollout' ? <RolloutResults onOpenModel={open} /> : <Results input={input} />}
    </WithNavigator>
  );
}

function ConversationEditor() {
  const text = useDraft((draft) => draft.conversation);
  return (
    <>
      <div className="toolbar">
        <strong>Your conversation</strong>
        <span className="muted clip">a Chat request, or a list of messages</span>
      </div>
      <JsonEditor
        label="Your conversation"
        text={text}
        onChange={(conversation) => useDraft.setState({ conversation })}
      />
    </>
  );
}
