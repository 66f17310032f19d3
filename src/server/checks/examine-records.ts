import { checkTrace } from '../../core/checks/check';
import { loadTrace } from '../../core/runs/load-trace';
import type { RunSettings, TraceRecord } from '../../core/runs/run-source';
import { errorText } from '../../core/support/words';
import { tokenizerNameOf } from '../../core/tokenizer/status';
import { createExaminer, type ExaminerOptions } from './examiner';

export type Checked =
  (ReturnType<typeof checkTrace> & { step: number | undefined; group: string | undefined }) | { error: string };

/** Reads and checks records, on whichever thread it is made. */
export function createRecordChecker(options: ExaminerOptions, runSettings: RunSettings) {
  const examiner = createExaminer(options, true);
  return async (records: [id: string, record: TraceRecord][]): Promise<Checked[]> => {
    const checked: Checked[] = [];
    for (const [id, record] of records) {
      try {
        const trace = loadTrace(record, id);
        const model = await examiner.modelOf(tokenizerNameOf(trace, runSettings));
        checked.push({
          ...checkTrace(trace, model, options.settings),
          step: trace.episode.step,
          group: trace.episode.group,
        });
      } catch (error) {
        checked.push({ error: errorText(error) });
      }
    }
    return checked;
  };
}
