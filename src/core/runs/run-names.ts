import { LAYOUTS } from '../formats/layouts';

/** Which run a file belongs to, where a folder may hold several. Paths are without their `.gz` or `.zst`. */
export interface RunName {
  /** Ids are unique within it. Empty for the folder that was opened; otherwise it ends in a slash. */
  folder: string;
  name: string;
}

/** Words by which a trainer names the parts of one run, as opposed to those by which people name runs. */
const PART_WORDS =
  'global|steps?|epochs?|iter(ation)?|ranks?|worker|proc|gpu|dp|shard|part|chunk|batch(es)?|of|' +
  'train(ing)?|evals?|evaluation|val|valid(ation)?|test|dev|' +
  'rollouts?|episodes?|trajector(y|ies)|traces?|samples?|tasks?|data|dump(ed)?|' +
  'inputs?|outputs?|requests?|responses?|results?|errors?';
const PART_WORD = new RegExp(`^((${PART_WORDS})\\d*|\\d+|(?=.*\\d)[\\da-f]{8,})$`, 'i');
const NUMBERED_RUN = /(^|[^a-z])(run|seed|exp(eriment)?|trial|attempt|v|lr)[^a-z\d]*\d/i;
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi;
const WHOLE_LOG = /\.(jsonl|ndjson|parquet)$/;

/** What a name says besides which part of a run it is. */
function ownWords(name: string): string {
  const words = name.replace(UUID, '').split(/[-_. ]+/);
  return NUMBERED_RUN.test(name) ? name : words.filter((word) => word && !PART_WORD.test(word)).join('-');
}

/** A date, a hash or a number names a run, unless the files in it are numbered too, as under AReaL's weight versions. */
const isPartOfRun = (folder: string, file: string) =>
  /^\d+$/.test(folder)
    ? /^\d+\./.test(file)
    : folder === 'run_default' || (!ownWords(folder) && !/^[-\da-f_. ]+$/i.test(folder));

export function runOf(path: string): RunName {
  const known = LAYOUTS.filter(({ rollouts, copies, optional }) =>
    [rollouts, copies, optional].some((kind) => kind?.test(path)),
  );
  const inside = known.flatMap(({ root }) => root?.exec(path)?.index ?? [])[0];
  const folders = path.slice(0, inside).split('/');
  const last = folders.pop() ?? '';
  // A layout's pattern may or may not take in the slash before the part that it matches.
  if (inside !== undefined && path[inside] === '/') folders.push(last);
  const file = path.slice(path.lastIndexOf('/') + 1);
  const depth = folders.length;
  while (folders.length && isPartOfRun(folders.at(-1) ?? '', file)) folders.pop();
  const folder = folders.map((name) => `${name}/`).join('');
  // Logs that lie side by side under names of their own, such as baseline.jsonl and tuned.jsonl, are a run each.
  const isLoose = !known.length && folders.length === depth && WHOLE_LOG.test(file);
  const own = isLoose ? ownWords(file.replace(WHOLE_LOG, '')) : '';
  return { folder, name: own ? folder + own : folders.join('/') || '.' };
}
