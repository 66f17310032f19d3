import { basename, dirname, sep } from 'node:path';
import { EXAMPLES } from '../../core/runs/examples';
import { isRunsOwnFile } from '../../core/runs/open-run';
import { isRemote, locationOf } from '../remote/address';
import type { OpenRun, RunHost } from './host';

const partsOf = (path: string) =>
  (isRunsOwnFile(basename(path)) ? dirname(path) : path).split(isRemote(path) ? '/' : sep);

/** The shortest end of an absolute path that tells its run from the others. */
function nameAmong(path: string, all: string[]): string {
  const parts = partsOf(path);
  const others = all.map(partsOf).filter((each) => each.join(sep) !== parts.join(sep));
  const end = (of: string[], length: number) => of.slice(-length).join('/');
  let length = 1;
  while (others.some((other) => end(other, length) === end(parts, length))) length++;
  return end(parts, length);
}

/** Starts indexing each path, or the examples if there is none. A path that cannot be opened is left out. */
export async function openRuns(
  host: RunHost,
  paths: string[],
  webRoot: string,
  messagesKey?: string,
): Promise<{ runs: OpenRun[]; failures: Error[] }> {
  // Two addresses that differ only in their queries may be two files.
  const given = [...new Map(paths.map((path) => [/^https?:/.test(path) ? path : locationOf(path), path])).values()];
  const specOf = async (path: string) => ({
    id: await host.ids.ofPath(path),
    name: nameAmong(locationOf(path), given.map(locationOf)),
    path,
    messagesKey,
  });
  const specs = paths.length
    ? await Promise.all(given.map(specOf))
    : EXAMPLES.map(({ id }) => ({ id, path: webRoot, isExample: true }));
  const opened = await Promise.allSettled(specs.map((spec) => host.open(spec)));
  return {
    runs: opened.flatMap((each) => (each.status === 'fulfilled' ? each.value : [])),
    failures: opened.flatMap((each) => (each.status === 'rejected' ? each.reason : [])),
  };
}
