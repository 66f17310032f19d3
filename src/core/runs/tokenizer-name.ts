import type { Trace } from '../trace/trace';
import type { RunSettings } from './run-source';

/** The renderer's own model is the surest name, since a served model can be an adapter or an alias. */
export function tokenizerNameOf(trace: Trace, settings: RunSettings | undefined): string | undefined {
  return trace.rendererModel ?? settings?.rendererModel ?? trace.model ?? settings?.model;
}
