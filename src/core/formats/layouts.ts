import type { Split } from '../trace/trace';
import { artLayout } from './art';
import { harborLayout } from './harbor';
import { nemoGymLayout } from './nemo-gym';
import { nemoRlLayout } from './nemo-rl';
import { primeRlLayout } from './prime-rl/layout';
import { rllmLayout } from './rllm';
import { skyRlLayout } from './skyrl';
import { slimeLayout } from './slime/layout';
import { trlLayout } from './trl';
import { verlLayout } from './verl';

/** A file, and the others that its records are not whole without. */
export interface Bundle {
  path: string;
  /** In its folder or below. */
  parts: string[];
  /** Nothing else in its folder is read. */
  isAlone?: boolean;
}

/** How one program arranges its output folder. The patterns test a path without its `.gz` or `.zst`. */
export interface RunLayout {
  /** Files that are known to hold rollouts or their annotations. */
  rollouts?: RegExp;
  /** The end of a `rollouts` path that lies inside one run. What comes before it is the run's folder. */
  root?: RegExp;
  /** Files that look as if they might, and never do. */
  ignored?: RegExp;
  /** Files that are written whether or not they hold rollouts. */
  optional?: RegExp;
  /** Files that repeat the known ones, and so are read only in a run that has none of those. */
  copies?: RegExp;
  /** In the part of a run's folder that has such a file, only the known files are read. */
  exclusive?: RegExp;
  /** Files that add to the others, and so are read after them. */
  readLast?: RegExp;
  /** Is given all of a folder's paths. A bundle whose own file is not among them is dropped. */
  bundles?(paths: string[]): Bundle[];
  /** What a path says of the records in its file. */
  describe?(path: string): { step?: number; split?: Split; rank?: number };
}

/** The rank of a copy that has a row only until any other record holds a trace of its id. */
export const STAND_IN = 0;

const verifiersLayout = { rollouts: /^(?!(.*\/)?logs\/)(.*\/)?(traces|results)\.jsonl$/ };
const arealLayout: RunLayout = {
  describe(path) {
    const found = /(?:^|\/)(eval-)?rollout\/\d+\/\d+\.jsonl$/.exec(path);
    return found ? { split: found[1] ? 'eval' : 'train' } : {};
  },
};
const inspectLayout = { rollouts: /\.eval$/ };

export const LAYOUTS: RunLayout[] = [
  primeRlLayout,
  slimeLayout,
  verifiersLayout,
  harborLayout,
  inspectLayout,
  arealLayout,
  nemoRlLayout,
  nemoGymLayout,
  skyRlLayout,
  rllmLayout,
  verlLayout,
  trlLayout,
  artLayout,
];

export const describePath = (path: string): ReturnType<NonNullable<RunLayout['describe']>> =>
  Object.fromEntries(
    LAYOUTS.flatMap((layout) => Object.entries(layout.describe?.(path.replaceAll('\\', '/')) ?? {})).filter(
      ([, value]) => value !== undefined,
    ),
  );
