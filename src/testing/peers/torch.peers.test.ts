import { execFileSync } from 'node:child_process';
import { beforeAll, test } from 'vitest';
import { DUMP_CHECKS } from '../dumps';
import { projectPath } from '../fixtures';
import { tempFolder } from '../processes';
import { installPeer, peerEnv } from './install';

let root: string;
beforeAll(async () => {
  root = tempFolder();
  execFileSync(await installPeer('trl'), [projectPath('src/testing/peers/torch_dumps.py'), root], { env: peerEnv() });
});

test.each(Object.entries(DUMP_CHECKS))('%s', (_name, check) => check(root));
