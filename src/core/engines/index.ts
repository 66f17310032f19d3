import { FIELDS } from '../sampling/fields';
import { everywhere } from '../sampling/rules';
import { asArray, asNumber, asString, dig } from '../support/json';
import { areal } from './areal';
import { type CallRoute, type Engine, type Gateway, logprobFields } from './engine';
import { llamaCpp } from './llama-cpp';
import { local } from './local';
import { ollama } from './ollama';
import { sglang } from './sglang';
import { behindSmg, smg } from './smg';
import { tensorRtLlm } from './tensorrt-llm';
import type { EngineId, ServedModel } from './upstream';
import { vllm } from './vllm';

const generic: Engine<'generic'> = {
  id: 'generic',
  label: 'OpenAI-compatible',
  recognises: () => true,
  mayServeTrainingMetadata: true,
  reasoningField: 'reasoning_content',
  tokenFields: (_request, alternatives) => logprobFields(alternatives),
  sampling: { layers: [{ source: 'server', from: 'hidden', reads: everywhere(FIELDS) }], topKOff: -1 },
  exactMode: 'Sends one non-streamed call, for every logprob. There is no standard way to ask for ids.',
};

/** In the order they are tried. A gateway comes first, because it can pass for its workers. */
export const ENGINES = [smg, vllm, sglang, tensorRtLlm, llamaCpp, areal, ollama, local, generic];
export const ENGINE_IDS = ENGINES.map(({ id }) => id);

/** `gateway` is one that stands in front of a server of that kind. */
export function engineOf(id: EngineId | undefined, gateway?: Gateway): Engine {
  const engine = ENGINES.find((each) => each.id === id) ?? generic;
  return gateway && engine !== smg ? behindSmg(engine) : engine;
}

export function readModels(list: unknown): ServedModel[] {
  return asArray(dig(list, 'data')).flatMap((model) => {
    const id = asString(dig(model, 'id'));
    const contextLength = asNumber(dig(model, 'max_model_len') ?? dig(model, 'meta', 'n_ctx'));
    return id ? [{ id, root: asString(dig(model, 'root')), contextLength }] : [];
  });
}

/** `modelList` is the answer to `GET /v1/models`, if there was one. */
export async function recogniseEngine(modelList: unknown, call: CallRoute): Promise<Engine> {
  const models = asArray(dig(modelList, 'data')).map((model) => ({
    id: asString(dig(model, 'id')),
    ownedBy: asString(dig(model, 'owned_by')),
  }));
  const ownedBy = models[0]?.ownedBy;
  for (const engine of ENGINES) if (await engine.recognises({ ownedBy, models, call })) return engine;
  return generic;
}
