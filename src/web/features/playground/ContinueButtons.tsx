import { CornerDownRight } from 'lucide-react';
import { protocolOf } from '../../../core/protocols';
import { messagesOf, type RequestForm } from '../../../core/protocols/form';
import { canonicalJson, type JsonObject } from '../../../core/support/json';
import { at } from '../../../core/support/lists';
import { callOf, type Trace } from '../../../core/trace/trace';
import { Button } from '../../ui/controls';
import { useConversation } from './conversation';
import { setField, useDraft } from './draft';
import { promptAfter } from './raw-prompt';
import type { Target } from './target';

/** A reply as a client would send it back, followed by an empty place for each thing it waits for. */
function nextMessages(trace: Trace, node: number, form: RequestForm, reasoningField: string): JsonObject[] {
  const { message } = at(trace.nodes, node);
  const sent = form.sendBack(message, callOf(trace, node)?.exchange?.assembled, reasoningField);
  return message.toolCalls?.length ? sent : [...sent, { role: 'user', content: '' }];
}

/** A reply joins the request only when asked, so that Send alone samples the same prompt again. */
export function ContinueButtons({ target }: { target: Target }) {
  const { body, dialect } = useDraft((state) => state.draft);
  const trace = useConversation((state) => state.trace);
  const current = useConversation((state) => (state.inFlight ? undefined : state.current));
  const { form } = protocolOf(dialect);
  const askedIn = (request: JsonObject) => canonicalJson(form ? messagesOf(form, request) : request.prompt);
  if (!current?.replies.length || askedIn(current.draft.body) !== askedIn(body)) return null;
  const extended = (node: number) => promptAfter(body.prompt, at(trace.nodes, node));
  if (!form && !current.replies.every(extended)) return null;
  const add = (node: number) => {
    if (!form) return setField(['prompt'], extended(node));
    const added = nextMessages(trace, node, form, target.engine.reasoningField);
    setField([form.messagesField], [...messagesOf(form, body), ...added]);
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
