import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { peerPrefix } from '../../../scripts/programs.js';
import { projectPath } from '../fixtures';
import { isolatedEnv, tempFolder } from '../processes';

/** Installs what `<name>.txt` in this folder lists, unless that is done, and gives the path of its Python. */
export async function installPeer(name) {
  await promisify(execFile)(process.execPath, [projectPath('scripts/setup.js'), `peer:${name}`], {
    maxBuffer: 2 ** 26,
  });
  return join(peerPrefix(name), 'bin/python');
}

/** An environment in which a peer finds none of the user's keys or files, and reports to nobody. */
export const peerEnv = (extra = {}) =>
  isolatedEnv({
    HOME: tempFolder(),
    DO_NOT_TRACK: '1',
    HF_HUB_DISABLE_TELEMETRY: '1',
    OTEL_SDK_DISABLED: 'true',
    WANDB_MODE: 'disabled',
    TOKENIZERS_PARALLELISM: 'false',
    ...extra,
  });
