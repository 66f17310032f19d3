import { checkTrace } from '../../core/checks/check';
import { openTrace } from '../../core/runs/open-trace';
import type { RunSettings, TraceRecord } from '../../core/runs/run-source';
import { errorText } from '../../core/support/words';
import { type CheckerOptions, createChecker } from './checker';

export type Checked = ReturnType<typeof checkTrace> | { error: string };

/** Reads and checks records, on whichever thread it is made. */
export function createRecordChecker(options: CheckerOptions, runSettings: RunSettings) {
  const checker = createChecker(options, true);
  return async (records: [id: string, record: TraceRecord][]): Promise<Checked[]> => {
    const checked: Checked[] = [];
    for (const [id, record] of records) {
      try {
        const { trace, ...model } = await openTrace(record, id, runSettings, checker.findModel);
        checked.push(checkTrace(trace, model, options.settings));
      } catch (error) {
        checked.push({ error: errorText(error) });
      }
    }
    return checked;
  };
}
