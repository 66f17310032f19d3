import clsx from 'clsx';
import { parseEvent } from '../../../core/protocols/sse';
import { indentJson } from '../../../core/support/indent-json';
import { asArray, dig, isObject, tryParseJson } from '../../../core/support/json';
import { at } from '../../../core/support/lists';
import { ABSENT, decimal, ellipsis } from '../../../core/support/words';
import type { Exchange } from '../../../core/trace/exchange';
import type { Fault } from '../../../core/trace/fault';
import { setParams, useParam } from '../../data/url';
import { LinkButton } from '../../ui/controls';
import { EmptyState, TONE_ICONS } from '../../ui/feedback';
import { CodeBlock } from '../../ui/layout';
import { VirtualList } from '../../ui/VirtualList';
import { BrokenLink } from '../trace/BrokenLink';
import { outOfRange } from '../trace/named-selection';

const REPEATED = /^(id|object|created|model|system_fingerprint|type|choices|logprobs|timings)$/;
const LONGEST_SHOWN = 200_000;

/** What is new in a frame, without the envelope that every frame repeats. */
function gist(raw: string): string {
  const { name, data = raw.trim() } = parseEvent(raw);
  const json = data.length < LONGEST_SHOWN ? tryParseJson(data) : undefined;
  if (!isObject(json)) return ellipsis(data, 300);
  const news = (value: unknown) =>
    Object.entries(isObject(value) ? value : {})
      .filter(([key, item]) => item !== null && !REPEATED.test(key) && !(key === 'index' && item === 0 && !name))
      .map(([key, item]) => (key === 'delta' ? JSON.stringify(item) : `${key}=${JSON.stringify(item)}`));
  const choices = asArray(json.choices).flatMap((choice) => {
    const logprobs = asArray(dig(choice, 'logprobs', 'content')).length;
    return [...news(choice), ...(logprobs ? [`logprobs×${logprobs}`] : [])];
  });
  return ellipsis([...(name ? [name] : []), ...choices, ...news(json)].join('  '), 300);
}

export function FaultLine({ fault, onGo }: { fault: Fault; onGo?(): void }) {
  const Icon = TONE_ICONS[fault.severity];
  return (
    <p className={clsx('fault', fault.severity)}>
      <Icon className={`tone-${fault.severity}`} aria-label={fault.severity} aria-hidden={false} role="img" />
      <span>
        <strong className="mono">{fault.rule}</strong> {fault.message}
        {fault.occurrences > 1 && ` Seen ${fault.occurrences} times.`}{' '}
        {onGo && <LinkButton onClick={onGo}>Frame {fault.frame}</LinkButton>}
      </span>
    </p>
  );
}

export function Frames({ exchange: { frames, faults } }: { exchange: Exchange }) {
  const open = useParam('frame');
  const setOpen = (frame: number | undefined) => setParams({ frame }, 'replace');
  if (!frames.length) return <EmptyState title="No frames">Nothing of the response's body has arrived.</EmptyState>;
  const serious = faults.filter((fault) => fault.severity !== 'info');
  const missing = outOfRange('frame', open, 'this call', frames.length);
  return (
    <>
      {missing && <BrokenLink onDismiss={() => setOpen(undefined)}>{missing}</BrokenLink>}
      {serious.length > 0 && (
        <nav className="toolbar wrap fault-index" aria-label="Faults">
          {serious.map(({ rule, frame, severity }) => (
            <LinkButton key={rule} className={`mono tone-${severity}`} onClick={() => setOpen(frame)}>
              {rule} @{frame}
            </LinkButton>
          ))}
        </nav>
      )}
      <VirtualList label="Frames" count={frames.length} estimatedHeight={24} current={missing ? undefined : open}>
        {(item) => {
          const frame = at(frames, item);
          const { data = frame.raw } = item === open ? parseEvent(frame.raw) : {};
          return (
            <div className="frame">
              <button
                type="button"
                aria-expanded={item === open}
                onClick={() => setOpen(item === open ? undefined : item)}
              >
                <span className="number muted">{item}</span>
                <span className="number muted">{frame.at === undefined ? ABSENT : `${decimal(frame.at, 1)} ms`}</span>
                <span className="mono clip">{gist(frame.raw)}</span>
              </button>
              {faults
                .filter((fault) => fault.frame === item)
                .map((fault) => (
                  <FaultLine key={fault.rule} fault={fault} />
                ))}
              {item === open && (
                <CodeBlock>
                  {ellipsis(tryParseJson(data) === undefined ? frame.raw : indentJson(data), LONGEST_SHOWN)}
                </CodeBlock>
              )}
            </div>
          );
        }}
      </VirtualList>
    </>
  );
}
