/** How one parameter is spelled. Text that does not fit reads as undefined. */
interface Codec<T> {
  read(text: string): T | undefined;
  write(value: T): string;
}

const codec = <T>(read: Codec<T>['read'], write: Codec<T>['write'] = String): Codec<T> => ({ read, write });
const oneOf = <const T extends string>(...words: T[]) => codec((given) => words.find((word) => word === given));
const flag = (word: string) =>
  codec(
    () => true,
    (on) => (on ? word : ''),
  );
const text = codec((given) => given || undefined);
const integer = codec((given) => (/^\d+$/.test(given) ? Number(given) : undefined));
const integerOrNone = codec<number | 'none'>((given) => (given === 'none' ? given : integer.read(given)));
/** Keeps a misspelt place as NaN. Left out, it would stand for the default place, which is another token. */
const place = codec((given) => (given ? (integer.read(given) ?? Number.NaN) : undefined));
const placeOrNone = codec<number | 'none'>((given) => (given === 'none' ? given : place.read(given)));
const sort = codec(
  (given) => (given ? { column: given.replace(/^-/, ''), descending: given.startsWith('-') } : undefined),
  ({ column, descending }) => (descending ? `-${column}` : column),
);

/** Which rollouts are listed. Runs and Trace share these. */
const LISTING = { run: text, sort, flat: flag('1'), filter: text };

/** How a trace is shown. These carry over from one rollout to the next. */
const DISPLAY = {
  view: oneOf('tokens', 'messages', 'forks', 'calls', 'raw', 'wire', 'diff', 'replay', 'findings', 'mismatch'),
  colour: text,
  find: text,
};

/** What is selected. A new selection clears all of these. */
const SELECTION = {
  branch: place,
  node: placeOrNone,
  offset: place,
  from: place,
  call: place,
  frame: place,
  finding: text,
};

/** Released links must keep working, so names and spellings are only ever added. */
const CODECS = {
  ...LISTING,
  ...DISPLAY,
  ...SELECTION,
  // The other side: a run on Runs, and a rollout in the Diff view.
  against: text,
  againstRun: text,
  againstBranch: integer,
  // Runs
  show: oneOf('rollouts', 'changes', 'findings', 'mismatch', 'breakdown', 'tasks', 'search'),
  group: text,
  search: text,
  metrics: text,
  charts: oneOf('hidden'),
  plots: text,
  taskSort: sort,
  sides: flag('1'),
  before: text,
  after: text,
  change: text,
  // Compare
  id: text,
  setup: text,
  column: integerOrNone,
  // Template
  panel: oneOf('checks', 'profile', 'traces'),
  side: oneOf('a', 'b'),
  scenario: text,
  try: oneOf('scripted', 'conversation', 'rollout'),
  rollout: text,
  leaf: place,
  // Manual
  file: text,
  section: text,
};

export type ParamName = keyof typeof CODECS;
export type ParamValues = { [Name in ParamName]: (typeof CODECS)[Name] extends Codec<infer T> ? T : never };
/** Undefined or empty text removes a parameter. */
export type Params = Partial<ParamValues>;

const SCHEMA: { [Name in ParamName]: Codec<ParamValues[Name]> } = CODECS;
const isParam = (name: string): name is ParamName => Object.hasOwn(SCHEMA, name);
const write = <Name extends ParamName>(name: Name, value: ParamValues[Name] | undefined) =>
  value === undefined ? '' : SCHEMA[name].write(value);

const pick =
  (group: object) =>
  (params: Params): Params =>
    Object.fromEntries(
      Object.keys(group)
        .filter(isParam)
        .map((name) => [name, params[name]]),
    );

export const listingParams = pick(LISTING);
export const carriedParams = pick({ ...LISTING, ...DISPLAY });
export const selectionParams = pick(SELECTION);
export const NO_SELECTION = selectionParams({});

const pages = oneOf('runs', 'trace', 'playground', 'compare', 'template', 'manual');
export type Page = NonNullable<ReturnType<typeof pages.read>>;

export interface ParsedUrl {
  /** Absent for the root, and for a path that names no page. */
  page?: Page;
  traceId?: string;
  params: Params;
}

function unescaped(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function parseUrl(url: string): ParsedUrl {
  const { pathname, searchParams } = new URL(url, 'http://app');
  const [, first = '', ...rest] = pathname.split('/');
  const page = pages.read(first);
  const values = [...searchParams.keys()]
    .filter(isParam)
    .map((name) => [name, SCHEMA[name].read(searchParams.get(name) ?? '')]);
  return {
    page,
    traceId: page === 'trace' ? text.read(unescaped(rest.join('/'))) : undefined,
    params: Object.fromEntries(values.filter(([, value]) => value !== undefined)),
  };
}

export function formatUrl({ page, traceId = '', params }: ParsedUrl): string {
  const path = page === 'trace' ? `/trace/${encodeURIComponent(traceId)}` : `/${page ?? ''}`;
  const written = Object.keys(params)
    .filter(isParam)
    .map((name) => [name, write(name, params[name])]);
  const search = new URLSearchParams(written.filter(([, value]) => value));
  return search.size ? `${path}?${search}` : path;
}

export const urlOf = (page: Page, params: Params = {}) => formatUrl({ page, params });
