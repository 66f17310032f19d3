import { CornerDownRight } from 'lucide-react';
import { writeChatMessage } from '../../../core/protocols/chat/message';
import type { Dialect } from '../../../core/protocols/dialect';
import { writeAssistantBlocks } from '../../../core/protocols/messages/message';
import { asArray, canonicalJson, dig, type JsonObject } from '../../../core/support/json';
import { at } from '../../../core/support/lists';
import { callOf, type Trace } from '../../../core/trace/trace';
import { Button } from '../../ui/controls';
import { useConversation } from './conversation';
import { setField, useDraft } from './draft';
import type { Target } from './target';

/** A reply as a client would send it back, followed by an empty place for each thing it waits for. */
function nextMessages(trace: Trace, node: number, dialect: Dialect, reasoningField: string): JsonObject[] {
  const { message } = at(trace.nodes, node);
  const calls = message.toolCalls ?? [];
  const nextTurn = { role: 'user', content: '' };
  if (dialect === 'chat') {
    const results = calls.map(({ id }) => ({ role: 'tool', tool_call_id: id, content: '' }));
    return [writeChatMessage(message, reasoningField), ...(results.length ? results : [nextTurn])];
  }
  // Signed blocks must go back exactly as they came.
  const content = dig(callOf(trace, node)?.exchange?.assembled, 'content') ?? writeAssistantBlocks(message);
  const results = calls.map(({ id }) => ({ type: 'tool_result', tool_use_id: id, content: '' }));
  return [{ role: 'assistant', content }, results.length ? { role: 'user', content: results } : nextTurn];
}

/** A reply joins the request only when asked, so that Send alone samples the same prompt again. */
export function ContinueButtons({ target }: { target: Target }) {
  const { body, dialect } = useDraft((state) => state.draft);
  const trace = useConversation((state) => state.trace);
  const current = useConversation((state) => (state.inFlight ? undefined : state.current));
  if (!current?.replies.length || canonicalJson(current.draft.body.messages) !== canonicalJson(body.messages))
    return null;
  const add = (node: number) => {
    const added = nextMessages(trace, node, dialect, target.engine.reasoningField);
    setField(['messages'], [...asArray(body.messages), ...added]);
    requestAnimationFrame(() =>
      [...document.querySelectorAll<HTMLTextAreaElement>('.draft-message textarea')]
        .findLast((box) => !box.value)
        ?.focus(),
    );
  };
  return (
    <div className="row wrap">
      {current.replies.map((node, choice) => (
        <Button
          key={node}
          icon={CornerDownRight}
          title="Add the reply to the request, and write what comes next"
          onClick={() => add(node)}
        >
          {current.replies.length > 1
            ? `Choice ${choice}`
            : at(trace.nodes, node).message.toolCalls
              ? 'Answer the tool call'
              : 'Continue'}
        </Button>
      ))}
    </div>
  );
}
