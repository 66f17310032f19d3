import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { LOCAL_MODELS } from '../core/engines/local-model';
import { Hub } from '../server/hub/hub';
import { download } from '../server/local-model/download';
import { findModel, nameModel } from '../server/local-model/files';
import { projectPath } from './fixtures';

const FOLDER = projectPath('.cache/default-model');

/** A folder with the default model's files as the hub has them. The app's own code downloads them, once. */
export async function defaultModelFolder() {
  if (existsSync(FOLDER)) return FOLDER;
  mkdirSync(dirname(FOLDER), { recursive: true });
  // Tests run side by side, so each downloads into a cache of its own, and the first to finish is kept.
  const cache = mkdtempSync(`${FOLDER}-`);
  try {
    const hub = new Hub({ ...process.env, HF_HUB_CACHE: cache });
    const files = await findModel(await nameModel(LOCAL_MODELS[0].id, false), hub);
    await download(hub, files, () => undefined);
    if (!existsSync(FOLDER)) renameSync(files.folder, FOLDER);
  } finally {
    rmSync(cache, { recursive: true });
  }
  return FOLDER;
}
