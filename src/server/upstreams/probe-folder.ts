import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { lineOf, type ProxiedCall } from '../../core/recordings/recorded-trace';
import { replaceFile } from '../folders';
import { Recorder } from '../recordings/recorder';
import { explainFileError } from '../usage-error';

/** Calls that only ask a server about itself are recorded in a folder of their own, apart from the user's rollouts. */
export interface ProbeServices {
  dataFolder: string;
  warn(message: string): void;
}

const PROBES_KEPT = 20;
/** As a recorder names its files, which therefore sort by age. A file that the user renamed is not one. */
const RECORDER_NAME = /^\d{4}-\d\d-\d\d_[\d-]{8}-[\da-f]{4}\.jsonl$/;

/** Makes room for one more probe, and gives its recorder. */
export async function probeRecorder({ dataFolder, warn }: ProbeServices): Promise<Recorder> {
  const folder = join(dataFolder, 'probes');
  const names = (await readdir(folder).catch(() => [])).filter((name) => RECORDER_NAME.test(name));
  for (const name of names.sort().slice(0, 1 - PROBES_KEPT))
    await rm(join(folder, name), { force: true }).catch((error) =>
      warn(`${name} cannot be deleted: ${explainFileError(error)}.`),
    );
  return new Recorder(folder).once('failure', warn);
}

/** The call by which an upstream reports a default is the same every time, so only the latest is kept. */
export async function saveReportCall({ dataFolder, warn }: ProbeServices, call: ProxiedCall): Promise<void> {
  const name = `report-${encodeURIComponent(call.exchange.proxy.upstream)}`;
  const path = join(dataFolder, 'probes', `${name}.jsonl`);
  await replaceFile(path, `${JSON.stringify(lineOf(name, 0, call))}\n`).catch((error) =>
    warn(`${path} cannot be written: ${explainFileError(error)}.`),
  );
}
