import { asArray, asNumber, asString, dig } from '../support/json';
import type { TraceNode } from '../trace/node';
import type { CompletionTokens } from '../trace/turn';

/**
 * Reads the `weight_versions` of a vLLM choice, or of SGLang's `meta_info` or `metadata`, for a reply of `length` tokens.
 * Older SGLang releases have only `weight_version`, which stands for the whole reply.
 */
function readWeightVersions(holder: unknown, length: number): TraceNode['weightVersions'] {
  const spans = asArray(dig(holder, 'weight_versions')).flatMap((span) => {
    const version = asString(dig(span, 'version'));
    const start = asNumber(dig(span, 'start'));
    const end = asNumber(dig(span, 'end'));
    return version === undefined || start === undefined || end === undefined ? [] : { version, start, end };
  });
  // Where a stream left tokens out, the place of a change is not known.
  if (spans.length > 1) return spans.at(-1)?.end === length ? spans : undefined;
  const version = spans[0]?.version ?? asString(dig(holder, 'weight_version'));
  return version === undefined || !length ? undefined : [{ version, start: 0, end: length }];
}

export function withWeightVersions(completion: CompletionTokens | undefined, holder: unknown) {
  const weightVersions = completion && readWeightVersions(holder, completion.ids.length);
  return weightVersions ? { ...completion, weightVersions } : completion;
}
