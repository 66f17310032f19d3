import { execFileSync } from 'node:child_process';
import { findPython } from '../../../scripts/programs.js';
import { projectPath } from '../fixtures';
import { isolatedEnv } from '../processes';

/** What a real Python package makes of an export; read_export.py lists the readers. */
export function readWithPython(reader, args, cwd) {
  const python = findPython();
  if (!python) throw new Error('Run `node scripts/setup.js python`, or set TOKENLOUPE_PYTHON.');
  const script = projectPath('src/testing/python/read_export.py');
  const options = { cwd, env: isolatedEnv(), maxBuffer: 2 ** 29, timeout: 100_000 };
  return JSON.parse(execFileSync(python, [script, reader, ...args], options).toString());
}
