import { cpus } from 'node:os';
import { changes } from './changes';
import { drawing, firstPage } from './drawing';
import { formats } from './formats';
import { inspectView } from './inspect-view';
import { localModel } from './local-model';
import { mismatch } from './mismatch';
import { parquet } from './parquet';
import { proxy } from './proxy';
import { recordedSession } from './recorded-session';
import { remoteRuns } from './remote';
import { rows } from './rows';
import { rules } from './rules';
import { largeRuns, runs } from './runs';
import { streaming } from './streaming';
import { template } from './template';

const BENCHMARKS = {
  page: firstPage,
  drawing,
  streaming,
  proxy,
  session: recordedSession,
  formats,
  runs,
  rules,
  rows,
  large: largeRuns,
  parquet,
  remote: remoteRuns,
  changes,
  inspect: inspectView,
  local: localModel,
  mismatch,
  template,
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
const unknown = chosen.find((name) => !(name in BENCHMARKS));
if (unknown) throw new Error(`No benchmark is named "${unknown}". There are: ${Object.keys(BENCHMARKS).join(', ')}.`);

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}`);
for (const name of chosen) await BENCHMARKS[name]();
console.log(`Ran ${chosen.length} benchmarks.`);
