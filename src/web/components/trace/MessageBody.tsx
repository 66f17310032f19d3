import { lazy, type ReactNode, Suspense, useState } from 'react';
import { indentJson } from '../../../core/support/indent-json';
import { asString, dig, tryParseJson } from '../../../core/support/json';
import { count, ellipsis } from '../../../core/support/words';
import { textPattern } from '../../../core/text/find';
import { type ContentPart, type Message, messageText, type ToolCall } from '../../../core/trace/message';
import { LinkButton } from '../../ui/controls';
import { CodeBlock } from '../../ui/layout';
import { MessageImage } from './MessageImage';

const Markdown = lazy(() => import('./Markdown'));

const FOLDED_LENGTH = 4000;

/** In pixels, with its heading, and taking a line to be about 100 characters. */
export const estimateHeight = (message: Message) => 90 + Math.min(messageText(message).length, FOLDED_LENGTH) / 5;

interface Reading {
  markdown: boolean;
  query: string;
  /** A message that is still arriving shows its end rather than its start. */
  live?: boolean;
}

export function MessageBody({
  message,
  emptyNote = '(empty)',
  ...reading
}: Reading & { message: Message; emptyNote?: string }) {
  const { content, reasoning, toolCalls = [], providerState = [] } = message;
  const parts: ContentPart[] = typeof content !== 'string' ? content : content ? [{ type: 'text', text: content }] : [];
  const isOutput = message.role === 'tool';
  return (
    <div className="stack message-body">
      {reasoning && (
        <div className="reasoning">
          <h3>reasoning</h3>
          <Text text={reasoning} {...reading} />
        </div>
      )}
      {parts.map((part, position) => (
        <div key={position} className={isOutput ? 'mono' : undefined}>
          {part.type === 'text' && <Text text={part.text} {...reading} markdown={reading.markdown && !isOutput} />}
          {part.type === 'image' && <MessageImage url={part.url} />}
          {part.type === 'other' && <Opaque value={part.value} />}
        </div>
      ))}
      {toolCalls.map((call, position) => (
        <Call key={position} call={call} {...reading} />
      ))}
      {providerState.map((item, position) => (
        <Opaque key={position} value={item} />
      ))}
      {!reasoning && !parts.length && !toolCalls.length && !reading.live && (
        <span className="small muted">{emptyNote}</span>
      )}
    </div>
  );
}

function Call({ call, ...reading }: Reading & { call: ToolCall }) {
  const isJson = !call.arguments.trim() || reading.live || tryParseJson(call.arguments) !== undefined;
  return (
    <div className="tool-call mono">
      <h3 className="row">
        <span>{highlight(call.name, reading.query) || '(no name)'}</span>
        <span className="clip muted">{call.id}</span>
        {!isJson && <span className="tone-warning">not valid JSON</span>}
      </h3>
      <Text text={call.arguments} {...reading} markdown={false} />
    </div>
  );
}

export function Opaque({ value, label }: { value: unknown; label?: string }) {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{label ?? `${asString(dig(value, 'type')) ?? 'other'} block, as sent`}</summary>
      {open && <CodeBlock>{ellipsis(indentJson(JSON.stringify(value) ?? ''), 100_000)}</CodeBlock>}
    </details>
  );
}

function Text({ text, markdown, query, live }: Reading & { text: string }) {
  const [unfolded, setUnfolded] = useState(false);
  const hidesMatch = query !== '' && textPattern(query).test(text.slice(Math.max(0, FOLDED_LENGTH - query.length)));
  const folded = text.length > FOLDED_LENGTH * 1.25 && !unfolded && !hidesMatch;
  const shown = !folded ? text : live ? `…${text.slice(-FOLDED_LENGTH)}` : ellipsis(text, FOLDED_LENGTH);
  const plain = <p className="prose">{highlight(shown, query)}</p>;
  return (
    <>
      {markdown && !query && !live ? (
        <Suspense fallback={plain}>
          <Markdown text={shown} />
        </Suspense>
      ) : (
        plain
      )}
      {folded && (
        <LinkButton className="small" onClick={() => setUnfolded(true)}>
          Show all {count(text.length, 'character')}
        </LinkButton>
      )}
    </>
  );
}

function highlight(text: string, query: string): ReactNode {
  if (!query || !text) return text;
  const pattern = new RegExp(`(${textPattern(query).source})`);
  return text.split(pattern).map((piece, position) => (position % 2 ? <mark key={position}>{piece}</mark> : piece));
}
