import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { samplingFileSchema } from '../core/sampling/launch';
import { decode } from '../core/support/decode';
import { readJsonFile } from '../server/config';
import { Hub } from '../server/hub/hub';
import { fetchModelFile } from '../server/hub/model-file';

export function loadModelFile(name: string) {
  if (!existsSync(name) && !name.endsWith('.json')) return fetchModelFile(new Hub(process.env), name);
  const path = statSync(name, { throwIfNoEntry: false })?.isDirectory() ? join(name, 'generation_config.json') : name;
  return readJsonFile(path, (json) => decode(samplingFileSchema, json));
}
