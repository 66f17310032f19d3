import { protocolOf } from '../../../core/protocols';
import type { Draft } from '../../../core/recordings/line';
import { sum } from '../../../core/support/lists';
import { ABSENT, count, integer } from '../../../core/support/words';
import { type ModelCall, shownFinishReason, type Trace } from '../../../core/trace/trace';
import { LatencyStrip, timingFacts, timingIn } from '../../components/wire/CallTiming';
import { FaultLine } from '../../components/wire/Frames';
import { RECORDED } from '../../data/upstreams';
import { setParams } from '../../data/url';
import { CopyButton } from '../../ui/clipboard';
import { Button } from '../../ui/controls';
import { Notice } from '../../ui/feedback';
import { Facts, Section } from '../../ui/layout';
import { sendAgain } from './send';

interface Props {
  trace: Trace;
  call: ModelCall;
}

export function CallSummary({ trace, call }: Props) {
  const { exchange, usage } = call;
  if (!exchange) return null;
  const timing = timingIn(trace, exchange);
  const tokens = (value: number | undefined) => (value === undefined ? ABSENT : integer(value));
  const faults = exchange.faults.filter((fault) => fault.severity !== 'info');
  return (
    <>
      <Section
        title="Call"
        aside={
          <span className="small muted" role="status">
            {exchange.refusal ? 'refused' : exchange.outcome === 'pending' ? 'receiving' : exchange.outcome}
          </span>
        }
      >
        <Facts
          facts={[
            ['Status', exchange.status ?? ABSENT],
            ['Finish reason', shownFinishReason(call) ?? ABSENT],
            [
              'Usage',
              usage
                ? `${tokens(usage.promptTokens)} in, ${tokens(usage.completionTokens)} out${usage.countedFromIds ? ', from the ids' : ''}`
                : ABSENT,
            ],
            ...timingFacts(exchange, timing),
          ]}
        />
        <LatencyStrip {...timing} />
      </Section>
      {faults.length > 0 && (
        <Section title={count(faults.length, 'stream fault')}>
          <div className="stack">
            {faults.map((fault) => (
              <FaultLine key={fault.rule} fault={fault} onGo={() => setParams({ view: 'wire', frame: fault.frame })} />
            ))}
          </div>
        </Section>
      )}
    </>
  );
}

/** What went wrong with a call, or what it left out, with the remedy where there is one. */
export function CallNotice({ trace, call, draft }: Props & { draft: Draft }) {
  const { error, exchange, node } = call;
  if (error) {
    const kept = node === undefined ? '' : ' What arrived is kept.';
    if (exchange?.outcome === 'cancelled') return <Notice tone="info">Stopped.{kept}</Notice>;
    const title = exchange?.refusal
      ? 'The reply was refused.'
      : node === undefined
        ? 'The call failed.'
        : 'The reply was cut short.';
    const actions = (
      <>
        <Button once onClick={() => sendAgain(draft)}>
          Retry
        </Button>
        <CopyButton label="Copy the error" text={() => `${error.type}: ${error.message}`} />
      </>
    );
    return (
      <Notice tone="error" actions={actions}>
        <strong>{title}</strong> {error.statusCode ? `${error.statusCode}: ` : ''}
        {error.message}
        {kept}
      </Notice>
    );
  }
  if (exchange && protocolOf(exchange.protocol).streamsBlocks)
    return (
      <Notice tone="info">
        {protocolOf(exchange.protocol).label} replies have blocks but no token ids. Switch the protocol to Chat to see
        tokens.
      </Notice>
    );

  const incomplete = trace.calls.flatMap(
    (each) => (each.exchange === exchange && trace.nodes[each.node ?? -1]?.missing) || [],
  );
  if (!incomplete.length) return null;
  const missing = sum(incomplete, (each) => each.count ?? 0);
  const canResend = draft.upstream !== RECORDED && protocolOf(draft.dialect).takesTokenFields;
  const wasExact = draft.capture.mode === 'exact';
  const resend = () => sendAgain({ ...draft, capture: { ...draft.capture, mode: 'exact' } });
  return (
    <Notice
      tone="warning"
      actions={
        canResend &&
        !wasExact && (
          <Button once onClick={resend}>
            Resend in exact mode
          </Button>
        )
      }
    >
      The server left out {missing ? count(missing, 'token') : 'some tokens'}, marked where they probably were.
      {canResend && wasExact && ' They could not be recovered.'}
    </Notice>
  );
}
