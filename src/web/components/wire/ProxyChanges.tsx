import { chat, messages, protocolOf } from '../../../core/protocols';
import { tryParseJson } from '../../../core/support/json';
import { count, ellipsis } from '../../../core/support/words';
import type { ProxyReport } from '../../../core/trace/exchange';
import { Facts, Scrolling, Section } from '../../ui/layout';
import { Opaque } from '../trace/MessageBody';

const LAYERS: Record<string, string> = {
  samplingDefaults: 'samplingDefaults in the config',
  agent_config: 'chatTemplateKwargs in the config',
  session: "the session's settings",
  request_nested: "the request's extra_body",
  request_flat: 'the request, where it was null',
  capture: 'token capture',
};

export function ProxyChanges({
  report: {
    upstream,
    attempt,
    bridged,
    bridgedFrom = messages.id,
    added,
    clientRequest,
    sideCalls = [],
    sideCallsOmitted = 0,
  },
}: {
  report: ProxyReport;
}) {
  return (
    <Scrolling label="What the proxy did">
      <Section title="Route">
        <Facts
          facts={[
            ['Upstream', upstream],
            ['Attempt', attempt],
            [
              'Protocol',
              bridged ? `bridged from ${protocolOf(bridgedFrom).label} to ${chat.label}` : 'as the client sent it',
            ],
          ]}
        />
        {clientRequest && <Opaque label="The client's own request" value={clientRequest} />}
      </Section>
      <Section title="Fields set by the proxy">
        {added.length ? (
          <table className="table">
            <thead>
              <tr>
                <th>Field</th>
                <th>Value</th>
                <th>From</th>
              </tr>
            </thead>
            <tbody>
              {added.map(({ field, value, layer }) => (
                <tr key={`${field} ${layer}`}>
                  <td className="mono">{field}</td>
                  <td className="mono">{value === undefined ? 'removed' : ellipsis(JSON.stringify(value), 80)}</td>
                  <td>{LAYERS[layer] ?? layer}</td>
                </tr>
              ))}
            </tbody>
          </table>
        ) : (
          <p className="small muted">None.</p>
        )}
      </Section>
      {sideCalls.length + sideCallsOmitted > 0 && (
        <Section title="Further calls for this call's tokens">
          {sideCalls.map(({ url, status = 'no answer', request, response }, index) => (
            <Opaque
              key={index}
              label={`${url}: ${status}`}
              value={{ request: tryParseJson(request), response: tryParseJson(response) ?? response }}
            />
          ))}
          {sideCallsOmitted > 0 && (
            <p className="small muted">Made, but too large to keep: {count(sideCallsOmitted, 'call')}.</p>
          )}
        </Section>
      )}
    </Scrolling>
  );
}
