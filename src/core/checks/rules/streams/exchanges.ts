import { protocolOf } from '../../../protocols';
import { groupBy, sum } from '../../../support/lists';
import { integer } from '../../../support/words';
import type { Exchange } from '../../../trace/exchange';
import type { Fault, FaultRule } from '../../../trace/fault';
import type { ModelCall } from '../../../trace/trace';
import { type RawFinding, SEVERITIES } from '../../rule';
import type { RuleInput } from '../../rule-input';

export interface Choice {
  /** In `Trace.calls`. */
  position: number;
  call: ModelCall;
}

/** One response, with a call for each of its choices. */
export interface Wire {
  exchange: Exchange;
  choices: Choice[];
}

export function wiresOf({ trace }: RuleInput): Wire[] {
  const seen = trace.calls.flatMap((call, position) => (call.exchange ? { position, call } : []));
  return [...groupBy(seen, ({ call }) => call.exchange)].flatMap(([exchange, choices]) =>
    exchange ? { exchange, choices } : [],
  );
}

export const lacksResponse = ({ trace }: RuleInput) =>
  trace.calls.some(({ exchange }) => exchange) ? undefined : 'the raw response';

export const lacksStream = ({ trace }: RuleInput) =>
  trace.calls.some(({ exchange }) => exchange?.streamed) ? undefined : 'the raw stream';

/** The rule that reports each of the reducers' faults. `wire-fault` takes those that are not here. */
const OWNERS: Partial<Record<FaultRule, string>> = {
  'stream-block-order': 'stream-block-order',
  'stream-unterminated': 'stream-unterminated',
  'done-missing': 'stream-unterminated',
  'end-unconfirmed': 'stream-unterminated',
  'finish-reason-missing': 'stream-unterminated',
  'error-field-nonstandard': 'stream-unterminated',
  'stream-tokens-missing': 'stream-tokens-missing',
  'partial-character-token-dropped': 'stream-tokens-missing',
  'logprobs-missing': 'stream-tokens-missing',
  'stream-tool-delta': 'stream-tool-delta',
  'tool-index-missing': 'stream-tool-delta',
  'tool-name-blanked': 'stream-tool-delta',
  'stream-differs': 'stream-differs',
  'token-bytes-lossy': 'token-bytes-lossy',
  'special-token-leak': 'special-token-text',
};

function ownerOf({ rule }: Fault, { exchange, choices }: Wire): string {
  if (rule === 'error-in-200' && exchange.streamed) return 'stream-unterminated';
  // These two each name a pair of opposite faults, and the output rules see one of each pair in the call itself.
  if (rule === 'finish-reason-mismatch' && choices.every(({ call }) => call.finishReason !== 'stop'))
    return 'truncation-hidden';
  if (rule === 'thinking-ignored' && !asksForThinking(exchange)) return 'thinking-flag-ignored';
  return OWNERS[rule] ?? 'wire-fault';
}

function asksForThinking({ protocol, request }: Exchange): boolean {
  const { thinking } = protocolOf(protocol).form ?? {};
  return thinking?.read(request?.[thinking.field]) === true;
}

export const faultsFor = (rule: string, wire: Wire) =>
  wire.exchange.faults.filter((fault) => ownerOf(fault, wire) === rule);

const describe = ({ message, occurrences }: Fault) =>
  occurrences > 1 ? `${message} (Seen ${integer(occurrences)} times.)` : message;

/** One finding for faults with one cause, placed at the worst of them and in the first of the choices concerned. */
export function raise(input: RuleInput, faults: Fault[], choices: Choice[]): RawFinding | undefined {
  const worst = faults.toSorted((a, b) => SEVERITIES.indexOf(b.severity) - SEVERITIES.indexOf(a.severity))[0];
  return (
    worst && {
      call: choices[0]?.position,
      node: choices[0]?.call.node,
      frame: worst.frame,
      severity: worst.severity,
      message: [worst, ...faults.filter((fault) => fault !== worst)].map(describe).join(' '),
      tokens: sum(choices, ({ call }) =>
        call.node === undefined || worst.severity === 'info' ? 0 : input.trained(call.node),
      ),
    }
  );
}

/** A fault does not say which choice has it, so all are concerned unless some show it. */
export function choicesShowing({ choices }: Wire, shows: (call: ModelCall) => unknown): Choice[] {
  const showing = choices.filter(({ call }) => shows(call));
  return showing.length ? showing : choices;
}

export const nodeOf = ({ trace }: RuleInput, { node }: { node?: number }) =>
  node === undefined ? undefined : trace.nodes[node];

/** `spoils` reaches only the node that a finding is placed in, and the other choices are as damaged. */
export function spoilAll(input: RuleInput, choices: Choice[]): void {
  for (const { call } of choices) if (call.node !== undefined) input.spoil(call.node);
}
