import { randomInt } from 'node:crypto';
import { knownValues } from '../../core/defaults/pin';
import { engineOf } from '../../core/engines';
import type { PostRoute } from '../../core/engines/token-routes/routes';
import { chat } from '../../core/protocols';
import { pathOf } from '../../core/protocols/protocol';
import { readError } from '../../core/protocols/reducer';
import type { ProxiedCall } from '../../core/recordings/recorded-trace';
import { ALTERNATIVES, type ReplayServer } from '../../core/replay/server';
import { ellipsis } from '../../core/support/words';
import { callModel } from '../calls/call-model';
import { readRequest } from '../calls/plan';
import { callUpstream, detect, routeCaller } from '../upstreams/detect';
import type { Upstream } from '../upstreams/registry';
import { askSampling } from '../upstreams/sampling';

/** Gives the server for one task, which hands each of its model calls to `record`. */
type ServerFor = (record: (call: ProxiedCall) => void) => ReplayServer;

/** Replays skip the upstream's defaults: a recorded call already has those that it was made with. */
export async function connect(
  upstream: Upstream,
  wanted: string | undefined,
  signal: AbortSignal,
  onRequest: () => void,
): Promise<ServerFor> {
  const bare = { ...upstream, sampling: undefined, chatTemplateKwargs: undefined };
  const request = { model: wanted, messages: [{ role: 'user', content: 'Hello' }] };
  const { effective, model } = await askSampling(bare, { dialect: chat.id, request }, signal);
  const post: PostRoute = async (path, body) => {
    const { status, json, answer, text } = await callUpstream(upstream, path, body, signal);
    onRequest();
    if (json !== undefined) return json;
    throw new Error(
      `"${upstream.name}" answered ${path} with HTTP ${status}: ${readError(answer)?.message ?? ellipsis(text.trim(), 200)}`,
    );
  };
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
    post,
    async callModel(protocol, body, rendered) {
      const path = pathOf(protocol, engine);
      const begin = (_traceId: string, call: ProxiedCall) => ({
        save: async () => record(call),
        withdraw() {},
        progress() {},
        async saveTail() {},
      });
      const { exchange, turns } = await callModel(
        { recorder: { begin }, warn() {} },
        {
          upstream,
          engine,
          signal,
          rendered,
          traceId: '',
          request: readRequest(protocol, path, body),
          skipDefaults: true,
          capture: { mode: 'exact', alternatives: ALTERNATIVES, trainingMetadata: false, seed: randomInt(2 ** 31) },
        },
      );
      onRequest();
      const { outcome, status = 0, error, refusal } = exchange;
      if (turns[0] && outcome === 'complete') return turns[0];
      const reason = error?.message ?? refusal?.reason ?? 'The server sent no reply.';
      throw new Error(status >= 400 ? `"${upstream.name}" answered ${path} with HTTP ${status}: ${reason}` : reason);
    },
  });
}
