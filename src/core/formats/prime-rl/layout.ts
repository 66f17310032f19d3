import type { RunLayout } from '../layouts';
import { splitOf } from '../shared/episode';

const ROLLOUTS =
  /(^|\/)(step_\d+\/((train|eval)\/(all|effective)\/traces|(train|eval)_rollouts[^/]*)|stream(\/\d+)?|annotations\/[^/]+(\/\d+)?|live\/[^/]+)\.jsonl$/;

/** The copy of a rollout that reached the trainer outranks the one that arrived. */
function rankOf(path: string): number | undefined {
  if (/(^|\/)effective\/traces\.jsonl$/.test(path)) return 2;
  return /(^|\/)(all\/traces|stream(\/\d+)?)\.jsonl$/.test(path) ? 1 : undefined;
}

export const primeRlLayout: RunLayout = {
  rollouts: ROLLOUTS,
  root: /(^|\/)((rollouts\/|token_exports\/)?step_\d+\/|(monitors\/file\/)?(traces\/)?(stream[/.]|annotations\/|live\/))/,
  copies: /(^|\/)token_exports\/step_\d+\/[^/]+$/,
  exclusive: ROLLOUTS,
  ignored: /(^|\/)(metrics\.jsonl|live\/pending\/.*)$|\.index\.jsonl$/,
  readLast: /(^|\/)(annotations|live)\//,
  bundles(paths) {
    const folderOf = (path: string) => path.slice(0, path.lastIndexOf('/'));
    const chunks = paths.filter((path) => /(^|\/)annotations\/[^/]+\/\d+\.(jsonl|bin)(\.zst)?$/.test(path));
    const binary = chunks.filter((path) => /\.bin(\.zst)?$/.test(path)).sort();
    // The two kinds of chunk fill up, and so are numbered, independently.
    return chunks
      .filter((path) => !binary.includes(path))
      .map((path) => ({ path, parts: binary.filter((part) => folderOf(part) === folderOf(path)) }));
  },
  describe(path) {
    const step = /(?:^|\/)step_(\d+)\/(?:[^/]+\/){0,2}[^/]+$/.exec(path)?.[1];
    const split = splitOf(/(?:^|\/)step_\d+\/(train|eval)(?:\/|_rollouts)/.exec(path)?.[1]);
    return { split, step: step === undefined ? undefined : Number(step), rank: rankOf(path) };
  },
};
