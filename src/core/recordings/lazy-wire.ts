import { SseFramer } from '../protocols/sse';
import { fromUtf8, toUtf8 } from '../support/bytes';
import { asObject, tryParseJson } from '../support/json';
import { at } from '../support/lists';
import type { Exchange } from '../trace/exchange';
import { type PackedAlternatives, packAlternatives, unpackAlternatives } from '../trace/packed-alternatives';
import type { Trace } from '../trace/trace';
import { hasEcho, joinEchoes, type SplitResponse } from './echoes';
import type { Texts } from './line';
import { readText } from './stored-text';

/** What the parts of an exchange that repeat earlier calls are made from, when they are asked for. */
interface Wire {
  texts: Texts;
  response: SplitResponse;
  /** Data that followed the terminator. */
  tails: Uint8Array[];
  /** The frames that echo the prompt. */
  echoing: number[];
  /** The assembled reply is the response's whole body, echoes included. */
  assembledIsBody: boolean;
}

const wires = new WeakMap<Exchange, Wire>();

const WIRES_KEPT_WHOLE = 4;
/** What has been written out lately, so that a view gets the same object each time it draws. */
const recent = new Map<Wire, Map<string, unknown>>();

function written(wire: Wire, name: string, write: () => unknown): unknown {
  const values = recent.get(wire) ?? new Map<string, unknown>();
  recent.delete(wire);
  recent.set(wire, values);
  const [oldest = wire] = recent.keys();
  if (recent.size > WIRES_KEPT_WHOLE) recent.delete(oldest);
  if (!values.has(name)) values.set(name, write());
  return values.get(name);
}

function framesIn(body: Uint8Array): string[] {
  const frames: string[] = [];
  const framer = new SseFramer(({ raw }) => frames.push(raw));
  framer.push(body);
  framer.finish();
  return frames;
}

function attach(exchange: Exchange, wire: Wire): Exchange {
  const { texts, response } = wire;
  const define = (owner: object, key: string, write: () => unknown, name = key) =>
    Object.defineProperty(owner, key, { get: () => written(wire, name, write), enumerable: true, configurable: true });
  const parsed = (name: keyof Texts) => tryParseJson(readText(texts[name]));
  const body = () => toUtf8(joinEchoes(response, (start, end) => readText(texts.echo, start, end)));
  const bodyText = () => fromUtf8(body()).replace(/^\ufeff/, '');

  define(exchange, 'request', () => asObject(parsed('request')));
  define(exchange, 'wholeRequest', () => asObject(parsed('wholeRequest')));
  define(exchange, 'chunks', () => [body(), ...wire.tails]);
  if (wire.assembledIsBody) define(exchange, 'assembled', () => tryParseJson(bodyText()));
  for (const frame of wire.echoing) {
    const raw = () => (exchange.streamed ? framesIn(body())[frame] : bodyText());
    define(at(exchange.frames, frame), 'raw', raw, `frame ${frame}`);
  }
  if (exchange.proxy) {
    define(exchange.proxy, 'clientRequest', () => asObject(parsed('clientRequest')));
    define(exchange.proxy, 'sideCalls', () => parsed('sideCalls'));
  }
  wires.set(exchange, wire);
  return exchange;
}

/** Drops from an exchange all that repeats its history. From then on, that is written out from `texts` when it is read. */
export function makeWireLazy(exchange: Exchange, texts: Texts, response: SplitResponse): void {
  const echoing = texts.echo.length ? exchange.frames.flatMap(({ raw }, frame) => (hasEcho(raw) ? frame : [])) : [];
  const assembledIsBody = echoing.length > 0 && !exchange.streamed && exchange.assembled?.choices !== undefined;
  attach(exchange, { texts, response, tails: [], echoing, assembledIsBody });
}

export function appendChunk(exchange: Exchange, bytes: Uint8Array): void {
  const wire = wires.get(exchange);
  (wire?.tails ?? exchange.chunks).push(bytes);
  if (wire) recent.delete(wire);
}

/** A trace on its way to another thread. Posting the trace itself would write out every call in full. */
export interface PackedTrace {
  packed: Trace;
  wires: Map<Exchange, Wire>;
  /** By node. */
  alternatives: (PackedAlternatives | undefined)[];
}

function withoutGetters<T extends object>(source: T): T {
  const stored = Object.entries(Object.getOwnPropertyDescriptors(source)).filter(([, { get }]) => !get);
  return Object.create(Object.prototype, Object.fromEntries(stored));
}

export function packTrace(trace: Trace): PackedTrace {
  const copies = new Map<Exchange, Exchange>();
  const packedWires = new Map<Exchange, Wire>();
  const calls = trace.calls.map((call) => {
    const { exchange } = call;
    const wire = exchange && wires.get(exchange);
    if (!exchange || !wire) return call;
    const copy =
      copies.get(exchange) ??
      Object.assign(withoutGetters(exchange), {
        frames: exchange.frames.map((frame, position) =>
          wire.echoing.includes(position) ? withoutGetters(frame) : frame,
        ),
        proxy: exchange.proxy && withoutGetters(exchange.proxy),
      });
    copies.set(exchange, copy);
    packedWires.set(copy, wire);
    return { ...call, exchange: copy };
  });
  const nodes = trace.nodes.map((node) => (node.alternatives ? { ...node, alternatives: undefined } : node));
  const alternatives = trace.nodes.map((node) => node.alternatives && packAlternatives(node.alternatives));
  return { packed: { ...trace, nodes, calls }, wires: packedWires, alternatives };
}

export function unpackTrace({ packed, wires: packedWires, alternatives }: PackedTrace): Trace {
  for (const [exchange, wire] of packedWires) attach(exchange, wire);
  const nodes = packed.nodes.map((node, id) => {
    const own = alternatives[id];
    return own ? { ...node, alternatives: unpackAlternatives(own) } : node;
  });
  return { ...packed, nodes };
}
