// The default model's ONNX graph ships without weights, and takes them from a safetensors file. scripts/model-graph.py makes it.
import { readFile } from 'node:fs/promises';
import { dig, type JsonObject } from '../../core/support/json';
import type { Graph } from './decoder';
import { readSafetensors } from './safetensors';
import description from './smollm2-135m.json' with { type: 'json' };

export const SAFETENSORS = 'model.safetensors';
export const SHIPPED_ARCHITECTURE = 'SmolLM2-135M';

/** One spelling of a config: versions of transformers differ in what they leave out, and in where the rotary settings go. */
function normalised(config: JsonObject): JsonObject {
  const rope = config.rope_scaling ?? config.rope_parameters;
  return {
    attention_bias: false,
    mlp_bias: false,
    ...config,
    head_dim: config.head_dim ?? Number(config.hidden_size) / Number(config.num_attention_heads),
    rope_theta: dig(rope, 'rope_theta') ?? config.rope_theta,
    rope_type: dig(rope, 'rope_type') ?? dig(rope, 'type') ?? 'default',
  };
}

/** Why the graph would compute something other than the model with this config.json, if it would. */
export function configMismatch(config: JsonObject): string | undefined {
  const found = normalised(config);
  for (const [name, expected] of Object.entries(description.config))
    if (found[name] !== expected)
      return `its ${name} is ${JSON.stringify(found[name]) ?? 'missing'}, not ${JSON.stringify(expected)}`;
  return undefined;
}

function expectedShapes(): Map<string, number[]> {
  const shapes = new Map<string, number[]>();
  for (const [name, shape] of Object.entries(description.tensors))
    for (let layer = 0; layer < description.config.num_hidden_layers; layer++)
      shapes.set(name.replace('.N.', `.${layer}.`), shape);
  return shapes;
}

/** The graph names each weight as an external file, so the order and the precision of the checkpoint do not matter. */
export async function shippedGraphWith(path: string): Promise<Graph> {
  const tensors = await readSafetensors(path, expectedShapes());
  return {
    name: SAFETENSORS,
    bytes: await readFile(new URL('smollm2-135m.onnx', import.meta.url)),
    externalData: [...tensors].map(([name, data]) => ({ path: name, data })),
  };
}
