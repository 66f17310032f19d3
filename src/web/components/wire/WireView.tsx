import { useMemo, useState } from 'react';
import { indentJson } from '../../../core/support/indent-json';
import type { JsonObject } from '../../../core/support/json';
import { at } from '../../../core/support/lists';
import { ABSENT } from '../../../core/support/words';
import type { Exchange, Header } from '../../../core/trace/exchange';
import type { Trace } from '../../../core/trace/trace';
import { setParams, useParam } from '../../data/url';
import { Select } from '../../ui/controls';
import { EmptyState, Notice } from '../../ui/feedback';
import { JsonEditor } from '../../ui/JsonEditor';
import { type Fact, Facts, Scrolling, Section } from '../../ui/layout';
import { type Tab, Tabs } from '../../ui/Tabs';
import { BrokenLink } from '../trace/BrokenLink';
import { outOfRange } from '../trace/named-selection';
import { LatencyStrip, timingFacts, timingIn } from './CallTiming';
import { Frames } from './Frames';
import { ProxyChanges } from './ProxyChanges';
import { RawBytes } from './RawBytes';

type Part = 'frames' | 'headers' | 'request' | 'bytes' | 'assembled' | 'proxy';

/** Shows the call that the URL names, or else that of the selected reply, or else the newest. */
export default function WireView({ trace, selectedNode }: { trace: Trace; selectedNode?: number }) {
  const exchanges = [...new Set(trace.calls.flatMap((call) => call.exchange ?? []))];
  const named = useParam('call');
  const [part, setPart] = useState<Part>('frames');
  const ofSelection =
    selectedNode === undefined ? undefined : trace.calls.find((call) => call.node === selectedNode)?.exchange;
  const exchange = named === undefined ? (ofSelection ?? exchanges.at(-1)) : trace.calls[named]?.exchange;
  if (!exchange) {
    return (
      <BrokenLink onDismiss={() => setParams({ call: undefined, frame: undefined }, 'replace')}>
        {outOfRange('call', named, 'this trace', trace.calls.length) ?? "The link's call has no recorded response."}
      </BrokenLink>
    );
  }
  const pick = (picked: Exchange) =>
    setParams({ call: trace.calls.findIndex((call) => call.exchange === picked), frame: undefined }, 'replace');
  const position = exchanges.indexOf(exchange);
  const timing = timingIn(trace, exchange);

  const tabs: Tab<Part>[] = [
    { id: 'frames', label: 'Frames', count: exchange.frames.length },
    { id: 'headers', label: 'Headers' },
    { id: 'request', label: 'Request' },
    { id: 'bytes', label: 'Bytes' },
    { id: 'assembled', label: 'Assembled' },
    ...(exchange.proxy ? [{ id: 'proxy' as const, label: 'Proxy', count: exchange.proxy.added.length }] : []),
  ];
  const picker = exchanges.length > 1 && (
    <Select
      aria-label="Call"
      value={String(position)}
      options={exchanges.map(
        (each, number) => [String(number), `Call ${number + 1}: ${each.refusal ? 'refused' : each.outcome}`] as const,
      )}
      onChange={(number) => pick(at(exchanges, Number(number)))}
    />
  );
  return (
    <Tabs label="Parts of the call" quiet tabs={tabs} value={part} onChange={setPart} aside={picker}>
      {exchange.proxy?.notes.map((note) => (
        <Notice key={note} tone="warning">
          {note}
        </Notice>
      ))}
      {exchange.refusal && (
        <Notice tone="error">
          <strong>Refused by rule {exchange.refusal.rule}, so the graph was not changed.</strong>{' '}
          {exchange.refusal.reason}
        </Notice>
      )}
      {part === 'frames' && <Frames key={position} exchange={exchange} />}
      {part === 'headers' && (
        <Scrolling label="Headers">
          <Section title="Call">
            <Facts
              facts={[
                ['URL', exchange.url ?? ABSENT],
                ['Status', exchange.status ?? ABSENT],
                ['Outcome', exchange.outcome],
                ...timingFacts(exchange, timing),
              ]}
            />
            <LatencyStrip {...timing} />
          </Section>
          <Headers title="Request headers" headers={exchange.requestHeaders} />
          <Headers title="Response headers" headers={exchange.responseHeaders} />
        </Scrolling>
      )}
      {part === 'request' && (
        <Json
          label="The request as sent"
          value={exchange.request}
          absent="Save the request beside the stream, as NAME.request.json, to see it here."
        />
      )}
      {part === 'proxy' && exchange.proxy && <ProxyChanges report={exchange.proxy} />}
      {part === 'bytes' && <RawBytes key={position} exchange={exchange} />}
      {part === 'assembled' && (
        <Json
          label="The assembled reply"
          value={exchange.assembled}
          absent="A reply is assembled when its call has ended with at least one choice."
        />
      )}
    </Tabs>
  );
}

function Headers({ title, headers }: { title: string; headers: Header[] }) {
  return (
    <Section title={title}>
      {headers.length ? <Facts facts={headers as Fact[]} /> : <p className="small muted">None recorded.</p>}
    </Section>
  );
}

function Json({ label, value, absent }: { label: string; value: JsonObject | undefined; absent: string }) {
  const text = useMemo(() => value && indentJson(JSON.stringify(value)), [value]);
  return text ? <JsonEditor label={label} text={text} /> : <EmptyState title="Not available">{absent}</EmptyState>;
}
