import { loadTrace } from '../core/runs/load-trace';
import { openRun } from '../core/runs/open-run';
import { specOfPath } from '../server/runs/find-files';

/** The rows of a file or folder on disk, their traces, and what was skipped. */
export async function opened(path) {
  const run = await openRun(await specOfPath('run', path), {}, false);
  await run.measured();
  const { rows } = await run.rows({ column: 'order', descending: false, grouped: false }, 0, 1000);
  const traces = await Promise.all(rows.map(async ({ id }) => loadTrace(await run.record(id), id)));
  return { rows, traces, skipped: (await run.info()).skipped };
}
