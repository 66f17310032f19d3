import * as z from 'zod/mini';
import { ENGINE_IDS, engineOf } from '../engines';
import type { Engine } from '../engines/engine';
import type { EngineId } from '../engines/upstream';
import {
  type Launch,
  type LaunchSwitch,
  launchSchema,
  ROUTES,
  type Route,
  samplingFileSchema,
} from '../sampling/launch';
import { knownRoutes } from '../sampling/rules';
import { mergeTemplateKwargs } from '../sampling/template-kwargs';
import { decode, jsonObject, maybe, wholeNumber } from '../support/decode';
import { ShapeError } from '../support/shape-error';
import type { Effective } from './effective';
import { resolveSampling } from './resolve';

const OTHER_SERVER_NAMES: Record<string, EngineId> = { trtllm: 'tensorrt-llm', llamacpp: 'llama.cpp', smg_grpc: 'smg' };

const inputsSchema = z.strictObject({
  server: z.enum([...ENGINE_IDS, ...Object.keys(OTHER_SERVER_NAMES)]),
  endpoint: maybe(z.enum(ROUTES)),
  server_config: maybe(jsonObject),
  model_generation_config: maybe(samplingFileSchema),
  request: maybe(jsonObject),
  prompt_tokens: maybe(wholeNumber),
  agent_config: maybe(jsonObject),
  session: maybe(jsonObject),
  request_nested: maybe(jsonObject),
  request_flat: maybe(jsonObject),
});

export const routesOf = (engine: Engine): readonly Route[] => knownRoutes(engine.sampling);

/** Refuses a setting that this kind of server does not have, which would otherwise be silently without effect. */
function checkLaunch({ sampling, label }: Engine, launch: Launch): void {
  for (const [name, value] of Object.entries(launch)) {
    if (value === undefined || name === 'max_model_len' || sampling.layers.some(({ from }) => from === name)) continue;
    const allowed = sampling.switches?.[name as LaunchSwitch];
    if (allowed?.some((each) => each === value)) continue;
    const problem = allowed ? `${label} takes ${allowed.join(', ')}, not ${value}` : `${label} has no such setting`;
    throw new ShapeError(`server_config.${name}`, problem);
  }
}

/** Predicts from the file that `defaults --predict` takes. */
export function predict(json: unknown): { server: string; effective: Effective } {
  const { server, endpoint: route = 'chat', server_config: settings = {}, ...inputs } = decode(inputsSchema, json);
  const launch = decode(
    launchSchema,
    Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== null)),
    'server_config',
  );
  const engine = engineOf(OTHER_SERVER_NAMES[server] ?? (server as EngineId));
  if (!routesOf(engine).includes(route))
    throw new ShapeError('endpoint', `${engine.label} has ${routesOf(engine).join(', ')}, not ${route}`);
  checkLaunch(engine, launch);
  const effective = resolveSampling({
    engine,
    route,
    launch,
    request: inputs.request ?? {},
    modelFile: inputs.model_generation_config ?? {},
    promptTokens: inputs.prompt_tokens,
  });
  const inRequest = (source: string) =>
    Object.fromEntries(
      Object.entries(effective.templateKwargs).flatMap(([key, own]) =>
        own.source === source ? [[key, own.value]] : [],
      ),
    );
  const merged = mergeTemplateKwargs({
    ...inputs,
    request_nested: inputs.request_nested ?? inRequest('request_nested'),
    request_flat: inputs.request_flat ?? inRequest('request_flat'),
  });
  return { server, effective: { ...effective, templateKwargs: Object.fromEntries(merged) } };
}
