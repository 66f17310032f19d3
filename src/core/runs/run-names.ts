import { LAYOUTS } from '../formats/layouts';

/** Which run a file belongs to, where a folder may hold several. Paths are without their `.gz` or `.zst`. */
export interface RunName {
  /** Ids are unique within it. Empty for the folder that was opened; otherwise it ends in a slash. */
  folder: string;
  name: string;
}

/** Words by which a trainer names the parts of one run, as opposed to those by which people name runs. */
const PART_WORDS =
  'global|steps?|epochs?|iter(ation)?|ranks?|worker|proc(ess)?|node|replica|gpu|dp|shard|part|chunk|batch(es)?|of|' +
  'train(ing)?|evals?|evaluation|val|valid(ation)?|test|dev|' +
  'rollouts?|episodes?|trajector(y|ies)|traces?|samples?|tasks?|data|dump(ed)?|' +
  'inputs?|outputs?|requests?|responses?|results?|errors?';
const UUID = String.raw`[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}`;
const HASH = String.raw`(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{8,}`;
/** A number is a part after such a word or when it is padded. Any other may be a setting, as in temp_0.7. */
const PART = new RegExp(
  String.raw`(^|[-_. ])((${PART_WORDS})([-_.]?\d+)*|${UUID}|${HASH}|(?<!\d\.)0\d{2,}|^\d+([-_]\d+)?$)(?=$|[-_. ])`,
  'gi',
);
const WHOLE_LOG = /\.(jsonl|ndjson|parquet)$/;

/** What a name says besides which part of a run it is. */
const ownWords = (name: string) => name.replace(PART, '').replace(/^[-_. ]+/, '');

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
