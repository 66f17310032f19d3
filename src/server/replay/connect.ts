import { knownValues } from '../../core/defaults/pin';
import { engineOf } from '../../core/engines';
import type { PostRoute } from '../../core/engines/token-routes/routes';
import { readError } from '../../core/protocols/reducer';
import type { ReplayServer } from '../../core/replay/server';
import { ellipsis } from '../../core/support/words';
import { callUpstream, probe, routeCaller } from '../upstreams/detect';
import type { Upstream } from '../upstreams/registry';
import { askSampling } from '../upstreams/sampling';

/** Replays go straight to the upstream: a recorded call already has the defaults that it was made with. */
export async function connect(
  upstream: Upstream,
  wanted: string | undefined,
  signal: AbortSignal,
  onRequest: () => void,
): Promise<ReplayServer> {
  const bare = { ...upstream, sampling: undefined, chatTemplateKwargs: undefined };
  const request = { model: wanted, messages: [{ role: 'user', content: 'Hello' }] };
  const { effective, model } = await askSampling(bare, { dialect: 'chat', request }, signal);
  const post: PostRoute = async (path, body) => {
    const { status, json, answer, text } = await callUpstream(upstream, path, body, signal);
    onRequest();
    if (json !== undefined) return json;
    throw new Error(
      `"${upstream.name}" answered ${path} with HTTP ${status}: ${readError(answer)?.message ?? ellipsis(text.trim(), 200)}`,
    );
  };
  const { models } = await probe(upstream);
  const { contextLength } = models.find(({ id }) => id === model) ?? models[0] ?? {};
  return {
    name: upstream.name,
    engine: engineOf(effective.engine, effective.gateway),
    model,
    contextLength,
    defaults: knownValues(effective),
    call: routeCaller(upstream, signal),
    post,
  };
}
