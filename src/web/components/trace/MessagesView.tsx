import { useDeferredValue, useMemo } from 'react';
import type { Params } from '../../../core/links/url-schema';
import { at } from '../../../core/support/lists';
import { count } from '../../../core/support/words';
import { messageText, wholeText } from '../../../core/trace/message';
import { callOf } from '../../../core/trace/trace';
import { togglePreference, usePreferences } from '../../data/preferences';
import { useParam } from '../../data/url';
import { CopyButton } from '../../ui/clipboard';
import { Checkbox, LinkButton } from '../../ui/controls';
import { VirtualList } from '../../ui/VirtualList';
import { useCommands } from '../commands/handlers';
import { tooltipOf } from '../commands/table';
import { isRenderedReply, roleLabel } from './describe';
import { FindBox } from './FindBox';
import { MessageBody, Opaque } from './MessageBody';
import { selectAddress, startOfReply } from './selection';
import type { TraceViewProps } from './view-props';

export default function MessagesView({ trace, selection, live }: TraceViewProps) {
  const { sequence, branch, span: selected } = selection;
  const { spans } = sequence;
  const markdown = usePreferences((preferences) => preferences.markdown);
  useCommands({ toggleMarkdown: () => togglePreference('markdown') });
  const query = useDeferredValue(useParam('find') ?? '');
  const matches = useMemo(
    () =>
      query
        ? spans.flatMap(({ node }, step) =>
            wholeText(node.message).toLowerCase().includes(query.toLowerCase()) ? step : [],
          )
        : [],
    [spans, query],
  );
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
          matches={matches}
          cursor={current}
          onGo={(match) => select(at(matches, match))}
        />
      </div>
      <VirtualList label="Messages" count={spans.length} estimatedHeight={90} current={current}>
        {(step) => {
          const { node, nodeId, start, end } = at(spans, step);
          const call = callOf(trace, nodeId);
          const notes = [
            node.message.toolCallId && `answers ${node.message.toolCallId}`,
            isRenderedReply(node) && 'not sampled',
            call?.finishReason,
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
                  {end > start && (
                    <LinkButton className="small" onClick={() => select(step, 'tokens')}>
                      {count(end - start, 'token')}
                    </LinkButton>
                  )}
                  <CopyButton
                    label="Copy this message"
                    text={() => messageText(node.message) || wholeText(node.message)}
                  />
                </header>
                <MessageBody
                  message={node.message}
                  markdown={markdown}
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
