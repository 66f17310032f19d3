import { concatBytes, fromUtf8 } from '../support/bytes';
import type { JsonObject } from '../support/json';
import type { Fault } from './fault';
import type { TraceError } from './trace';

/** The `id` of one of the listed protocols. */
export type ProtocolId = string;

export type Header = [name: string, value: string];

export interface Frame {
  /** Milliseconds since the request was sent; absent in a saved stream. */
  at?: number;
  raw: string;
  /** Tokens it carried, or 1 for output that came without any. */
  output: number;
}

export type ExchangeOutcome = 'pending' | 'complete' | 'cancelled' | 'cut' | 'failed';

/** How a response's body ended: in order, by a lost connection, or by the client's own doing. */
export interface Ending {
  how: 'closed' | 'broken' | 'cancelled';
  at?: number;
  cause?: string;
}

/** A field that the proxy set, or removed if there is no value, and the layer of settings that decided it. */
export interface Addition {
  field: string;
  value?: unknown;
  layer: string;
}

/** A further model call that was made to complete a reply's tokens, with its bodies as they went over the wire. */
export interface SideCall {
  url?: string;
  status?: number;
  request: string;
  response: string;
}

/** What the proxy did between the client and the upstream. */
export interface ProxyReport {
  upstream: string;
  /** The upstream's configured tokenizer. */
  tokenizer?: string;
  /** From 1. */
  attempt: number;
  /** The client spoke another protocol, and this is the Chat call that was made for it. */
  bridged: boolean;
  /** Which. Absent in recordings from when only Messages was bridged. */
  bridgedFrom?: ProtocolId;
  clientRequest?: JsonObject;
  added: Addition[];
  notes: string[];
  sideCalls?: SideCall[];
  /** How many more were made, and not kept. */
  sideCallsOmitted?: number;
}

/** One model call as it went over the wire, without credentials. Plain data, so it can cross to a worker. */
export interface Exchange {
  protocol: ProtocolId;
  url?: string;
  requestHeaders: Header[];
  /** Absent for a saved stream with no request beside it. */
  request?: JsonObject;
  /** The request with the earlier turns that it names by id written out, as far as they were seen. */
  wholeRequest?: JsonObject;
  /** Epoch seconds. */
  startedAt?: number;
  durationMs?: number;
  status?: number;
  responseHeaders: Header[];
  streamed: boolean;
  frames: Frame[];
  /** The response body, in parts. */
  chunks: Uint8Array[];
  faults: Fault[];
  outcome: ExchangeOutcome;
  error?: TraceError;
  /** Set when the reply broke a rule of the training-metadata contract, and so was not committed. */
  refusal?: { rule: number; reason: string };
  assembled?: JsonObject;
  proxy?: ProxyReport;
}

/** The request that shows most of what the model saw. */
export const promptRequest = ({ request, wholeRequest }: Pick<Exchange, 'request' | 'wholeRequest'>) =>
  wholeRequest ?? request;

export const responseText = ({ chunks }: Pick<Exchange, 'chunks'>) => fromUtf8(concatBytes(chunks));
