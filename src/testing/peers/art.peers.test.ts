import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { beforeAll } from 'vitest';
import { projectPath } from '../fixtures';
import { testParquetFiles } from '../parquet-files';
import { tempFolder } from '../processes';
import { installPeer, peerEnv } from './install';

let folder;
beforeAll(async () => {
  folder = tempFolder();
  // LiteLLM would fetch its price list as it is imported.
  const env = peerEnv({ LITELLM_LOCAL_MODEL_COST_MAP: 'True', WEAVE_DISABLED: 'true', WANDB_ERROR_REPORTING: 'false' });
  const script = projectPath('src/testing/peers/write_parquet.py');
  await promisify(execFile)(await installPeer('art'), [script, folder], { env, cwd: folder });
});

testParquetFiles(() => folder);
