import { useMemo } from 'react';
import type { Params } from '../../../core/links/url-schema';
import { at } from '../../../core/support/lists';
import { count } from '../../../core/support/words';
import { textPattern } from '../../../core/text/find';
import { vocabularyIfFits } from '../../../core/text/fit';
import { decodeMessage } from '../../../core/trace/decoded';
import { messageText, wholeText } from '../../../core/trace/message';
import { callOf, shownFinishReason } from '../../../core/trace/trace';
import { togglePreference, usePreferences } from '../../data/preferences';
import { setParams } from '../../data/url';
import { CopyButton } from '../../ui/clipboard';
import { Checkbox, LinkButton } from '../../ui/controls';
import { VirtualList } from '../../ui/VirtualList';
import { useCommands } from '../commands/handlers';
import { tooltipOf } from '../commands/table';
import { isRenderedReply, roleLabel } from './describe';
import { FindBox } from './FindBox';
import { estimateHeight, MessageBody, Opaque } from './MessageBody';
import { selectAddress, startOfReply } from './selection';
import { useFind } from './use-find';
import type { TraceViewProps } from './view-props';

export default function MessagesView(props: TraceViewProps) {
  const { trace, selection, live, vocabulary } = props;
  const fitting = useMemo(() => vocabularyIfFits(trace, vocabulary), [trace, vocabulary]);
  const { sequence, branch, span: selected } = selection;
  const { spans } = sequence;
  const markdown = usePreferences((preferences) => preferences.markdown);
  useCommands({ toggleMarkdown: () => togglePreference('markdown') });
  const find = useFind(props, ({ node }) => node);
  const { query, stops } = find;
  const current = selected ? spans.indexOf(selected) : live ? spans.length - 1 : undefined;
  const select = (step: number, view?: Params['view']) =>
    selectAddress(startOfReply(trace, at(spans, step).nodeId), branch, 'push', view);
  const tools = at(spans, 0).node.tools ?? trace.tools;

  return (
    <>
      <div className="toolbar">
        <Checkbox checked={markdown} title={tooltipOf('toggleMarkdown')} onChange={() => togglePreference('markdown')}>
          Markdown
        </Checkbox>
        <FindBox
          placeholder="Find in messages"
          {...find.box}
          cursor={selected?.nodeId}
          onGo={(stop) => find.select(at(stops, stop))}
        />
      </div>
      <VirtualList
        label="Messages"
        count={spans.length}
        estimatedHeight={(step) => estimateHeight(at(spans, step).node.message)}
        current={current}
      >
        {(step) => {
          const { node, nodeId, start, end } = at(spans, step);
          const call = callOf(trace, nodeId);
          const decoded = live && step === spans.length - 1 ? undefined : decodeMessage(node, fitting);
          const message = decoded?.text ? { ...node.message, content: decoded.text } : node.message;
          const match = stops.find((stop) => stop.node === nodeId);
          const notes = [
            decoded?.text && 'decoded from its ids',
            node.message.toolCallId && `answers ${node.message.toolCallId}`,
            isRenderedReply(node) && 'not sampled',
            shownFinishReason(call),
          ];
          return (
            <>
              {step === 0 && tools.length > 0 && (
                <div className="entry">
                  <Opaque
                    value={tools}
                    label={`${count(tools.length, 'tool')}: ${tools.map((tool) => tool.name).join(', ')}`}
                  />
                </div>
              )}
              <article className="entry message" aria-current={step === current} data-sampled={node.sampled}>
                <header className="row">
                  <h2>
                    <LinkButton onClick={() => select(step)}>{roleLabel(node)}</LinkButton>
                  </h2>
                  <span className="small muted clip">{notes.filter(Boolean).join(' · ')}</span>
                  {call?.error && <span className="small tone-warning">incomplete</span>}
                  <span className="grow" />
                  {match && !textPattern(query).test(wholeText(message)) && (
                    <LinkButton
                      className="small"
                      onClick={() => {
                        setParams({ view: 'tokens' });
                        find.select(match);
                      }}
                    >
                      <mark>Match in its tokens</mark>
                    </LinkButton>
                  )}
                  {end > start && (
                    <LinkButton className="small" onClick={() => select(step, 'tokens')}>
                      {count(end - start, 'token')}
                    </LinkButton>
                  )}
                  <CopyButton label="Copy this message" text={() => messageText(message) || wholeText(message)} />
                </header>
                <MessageBody
                  message={message}
                  emptyNote={
                    decoded &&
                    `Only ids were recorded, and ${vocabulary ? 'the tokenizer does not fit them' : 'there is no tokenizer to decode them'}.`
                  }
                  markdown={markdown && !decoded}
                  query={query}
                  live={live && step === spans.length - 1}
                />
              </article>
            </>
          );
        }}
      </VirtualList>
    </>
  );
}
