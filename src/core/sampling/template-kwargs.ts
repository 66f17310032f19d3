import type { JsonObject } from '../support/json';

/** Lowest first. */
const KWARG_LAYERS = ['agent_config', 'session', 'request_nested', 'request_flat'] as const;
export type KwargLayer = (typeof KWARG_LAYERS)[number];

const THINKING_FAMILY = ['thinking_option', 'enable_thinking', 'thinking'];

/**
 * Merges `chat_template_kwargs` as AReaL does. The thinking switches are one setting under three names: any of them
 * replaces all of them, null among them says nothing, and the session's choice beats the request's.
 */
export function mergeTemplateKwargs(
  layers: Partial<Record<KwargLayer, JsonObject>>,
): Map<string, { value: unknown; source: KwargLayer }> {
  const merged = new Map<string, { value: unknown; source: KwargLayer }>();
  const lay = (source: KwargLayer, wanted: (key: string) => boolean) => {
    const given = Object.entries(layers[source] ?? {}).filter(
      ([key, value]) => wanted(key) && (value !== null || !THINKING_FAMILY.includes(key)),
    );
    if (given.some(([key]) => THINKING_FAMILY.includes(key))) for (const key of THINKING_FAMILY) merged.delete(key);
    for (const [key, value] of given) merged.set(key, { value, source });
  };
  for (const layer of KWARG_LAYERS) lay(layer, () => true);
  lay('session', (key) => THINKING_FAMILY.includes(key));
  return merged;
}
