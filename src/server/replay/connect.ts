import { knownValues } from '../../core/defaults/pin';
import { engineOf } from '../../core/engines';
import { captureSchema } from '../../core/engines/capture';
import { chat } from '../../core/protocols';
import { pathOf } from '../../core/protocols/protocol';
import type { ProxiedCall } from '../../core/recordings/recorded-trace';
import { ALTERNATIVES, type ReplayServer } from '../../core/replay/server';
import { callModelAside, failureOf, modelPoster } from '../calls/call-model';
import { readRequest } from '../calls/plan';
import { detect, routeCaller } from '../upstreams/detect';
import type { ProbeServices } from '../upstreams/probe-folder';
import type { Upstream } from '../upstreams/registry';
import { askSampling } from '../upstreams/sampling';

/** Gives the server for one task, which hands each of its model calls to `record`. */
type ServerFor = (record: (call: ProxiedCall) => void) => ReplayServer;

/** Replays skip the upstream's defaults: a recorded call already has those that it was made with. */
export async function connect(
  services: ProbeServices,
  upstream: Upstream,
  wanted: string | undefined,
  signal: AbortSignal,
): Promise<ServerFor> {
  const bare = { ...upstream, sampling: undefined, chatTemplateKwargs: undefined };
  const request = { model: wanted, messages: [{ role: 'user', content: 'Hello' }] };
  const { effective, model } = await askSampling(services, bare, { dialect: chat.id, request }, signal);
  const { models } = await detect(upstream, signal);
  const { contextLength } = models.find(({ id }) => id === model) ?? models[0] ?? {};
  const engine = engineOf(effective.engine, effective.gateway);
  return (record) => ({
    name: upstream.name,
    engine,
    model,
    contextLength,
    defaults: knownValues(effective),
    call: routeCaller(upstream, signal),
    post: modelPoster({ upstream, signal }, record),
    async callModel(protocol, body, rendered) {
      const request = readRequest(protocol, pathOf(protocol, engine), body);
      const capture = captureSchema.parse({ mode: 'exact', alternatives: ALTERNATIVES });
      const options = { upstream, engine, signal, rendered, request, capture };
      const { exchange, turns } = await callModelAside(options, record, services.warn);
      if (turns[0] && exchange.outcome === 'complete') return turns[0];
      throw failureOf(options, exchange);
    },
  });
}
