import type { Split } from '../trace/trace';
import { primeRlLayout } from './prime-rl/layout';

/** How one program arranges its output folder. The patterns test a path without its `.gz` or `.zst`. */
export interface RunLayout {
  /** Files that are known to hold rollouts or their annotations. */
  rollouts: RegExp;
  /** The end of a `rollouts` path that lies inside one run. What comes before it is the run's folder. */
  root?: RegExp;
  /** Files that look as if they might, and never do. */
  ignored?: RegExp;
  /** Files that repeat the known ones, and so are read only in a run that has none of those. */
  copies?: RegExp;
  /** In the part of a run's folder that has such a file, only the known files are read. */
  exclusive?: RegExp;
  /** Files that add to the others, and so are read after them. */
  readLast?: RegExp;
  /** What a path says of the records in its file. */
  describe?(path: string): { step?: number; split?: Split; rank?: number };
}

const verifiersLayout = { rollouts: /^(?!(.*\/)?logs\/)(.*\/)?(traces|results)\.jsonl$/ };
const atifLayout = { rollouts: /(^|\/)trajectory[^/]*\.json$/ };
const inspectLayout = { rollouts: /\.eval$/ };

export const LAYOUTS: RunLayout[] = [primeRlLayout, verifiersLayout, atifLayout, inspectLayout];

export const describePath = (path: string): ReturnType<NonNullable<RunLayout['describe']>> =>
  Object.fromEntries(
    LAYOUTS.flatMap((layout) => Object.entries(layout.describe?.(path.replaceAll('\\', '/')) ?? {})).filter(
      ([, value]) => value !== undefined,
    ),
  );
