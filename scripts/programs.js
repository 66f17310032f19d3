// Finds the outside programs that tests use. Plain JavaScript, because set-up runs it before anything is installed.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));
export const llamaPrefix = join(root, '.cache', 'llama');
export const pythonPrefix = join(root, '.cache', 'python');
export const baselinesPrefix = join(root, '.cache', 'baselines');
export const lintPrefix = join(root, '.cache', 'lint');
export const torchPrefix = join(root, '.cache', 'torch');
export const torchPython = join(torchPrefix, process.platform === 'win32' ? 'python.exe' : 'bin/python');
export const modelsFolder = join(root, '.cache', 'models');
export const peerPrefix = (name) => join(root, '.cache', 'peers', name);
export const venvPython = (prefix) => join(prefix, process.platform === 'win32' ? 'Scripts/python.exe' : 'bin/python');
export const ownPython = venvPython(pythonPrefix);
/** It has the packages in bench/requirements.txt. */
export const baselinesPython = venvPython(baselinesPrefix);

export function onPath(...names) {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const suffix = process.platform === 'win32' ? '.exe' : '';
  return names.flatMap((name) => folders.map((folder) => join(folder, name + suffix))).find(existsSync);
}

function fromSetting(name) {
  const path = process.env[name];
  if (path && !existsSync(path)) throw new Error(`${name} is set to ${path}, which does not exist.`);
  return path || undefined;
}

/** Undefined means Playwright's own download. */
export function findBrowser() {
  const onMac = '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome';
  return (
    fromSetting('TOKENLOUPE_BROWSER') ??
    // The headless shell is first because it builds no browser window for each test, which saves a quarter of their time.
    onPath(
      'chromium-headless-shell',
      'chromium',
      'chromium-browser',
      'google-chrome',
      'google-chrome-stable',
      'chrome',
    ) ??
    [onMac].find(existsSync)
  );
}

export function findLlamaServer() {
  return fromSetting('LLAMA_SERVER') ?? [join(llamaPrefix, 'bin', 'llama-server')].find(existsSync);
}

/** A Python that has the packages in src/testing/python/requirements.txt. */
export function findPython() {
  return fromSetting('TOKENLOUPE_PYTHON') ?? [ownPython].find(existsSync);
}
