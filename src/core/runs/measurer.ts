import { checkTrace } from '../checks/check';
import { reportOn } from '../checks/explain';
import type { TraceContext, TraceReport } from '../checks/report';
import { summarise } from '../trace/summary';
import type { Checker } from './checker';
import { openTrace } from './open-trace';
import type { Platform } from './platform';
import type { RunSettings, TraceRecord } from './run-source';

export type Rollout = [record: TraceRecord, traceId: string, settings: RunSettings];

/** The work on a rollout that needs its whole record parsed. It takes and gives plain data, so a worker can do it. */
export interface Measurer {
  measure(
    ...rollout: Rollout
  ): Promise<{ summary: ReturnType<typeof summarise>; checked?: ReturnType<typeof checkTrace> }>;
  report(...given: [...Rollout, inRun: TraceContext['inRun']]): Promise<TraceReport>;
  /** See `Checker.forget`. */
  forget(): Promise<void>;
}

export const measurerWith = (checker: Checker | undefined): Measurer => ({
  async measure(record, traceId, settings) {
    const opened = await openTrace(record, traceId, settings, checker?.findModel);
    return { summary: summarise(opened.trace), checked: checker && checkTrace(opened.trace, opened, checker.settings) };
  },

  async report(record, traceId, settings, inRun) {
    const { trace, vocabulary, tokenizer } = await openTrace(record, traceId, settings, checker?.findModel);
    const defaults = await checker?.files.defaultsOf(tokenizer ?? '');
    return reportOn(trace, vocabulary, { settings: checker?.settings ?? {}, defaults, inRun });
  },

  forget: async () => checker?.forget(),
});

export const measurerOf = ({ checker }: Platform) => checker?.elsewhere ?? measurerWith(checker);
