import { queryOptions, skipToken, useQuery } from '@tanstack/react-query';
import { createStore, del, get, set } from 'idb-keyval';
import { useEffect } from 'react';
import { HISTORY_RUN } from '../../core/replay/replays';
import type { Example } from '../../core/runs/examples';
import { digest } from '../../core/support/bytes';
import { errorText } from '../../core/support/words';
import { TEMPLATE_FILE_NAMES } from '../../core/template/file-names';
import {
  BUNDLED_TOKENIZER,
  TOKENIZER_CONFIG,
  TOKENIZER_FILES,
  type TokenizerStatus,
  usesBundledVocabulary,
} from '../../core/tokenizer/status';
import { Vocabulary } from '../../core/tokenizer/vocabulary';
import { api, json, request } from './api';
import { hasServer } from './environment';
import { queryClient, serverQuery } from './query-client';
import { reader } from './reader';
import {
  BUNDLED,
  chosenTokenizer,
  FROM_FILE,
  IDS_ONLY,
  isChosen,
  saveChoice,
  useChosenTokenizer,
} from './tokenizer-choices';

const OWN_TOKENS = 'example:';

/** What an example is read with, so that it needs no network. */
export const tokenizerOfExample = ({ ownTokens }: Example) => (ownTokens ? OWN_TOKENS + ownTokens : BUNDLED);

const bundled: TokenizerStatus = {
  state: 'ready',
  name: BUNDLED_TOKENIZER.name,
  source: 'bundled',
  tableUrl: BUNDLED_TOKENIZER.path,
};

/** The tables of chosen files, by choice. */
const keptFiles = createStore('tokenloupe-tokenizers', 'tables');

function fileStatus(choice: string, table: unknown): TokenizerStatus {
  const name = choice.slice(choice.indexOf('/') + 1);
  if (!(table instanceof Uint8Array))
    return { state: 'missing', name, reasons: ['this browser no longer has the chosen file'] };
  queryClient.setQueryData(tableQuery(choice).queryKey, new Vocabulary(table));
  return { state: 'ready', name, source: 'chosen file', tableUrl: choice };
}

async function fetchStatus(name: string): Promise<TokenizerStatus> {
  if (name.startsWith(OWN_TOKENS))
    return { state: 'ready', name: 'Example tokenizer', source: 'bundled', tableUrl: name.slice(OWN_TOKENS.length) };
  if (name === BUNDLED || (!hasServer && usesBundledVocabulary(name))) return bundled;
  if (name.startsWith(FROM_FILE)) return fileStatus(name, await get(name, keptFiles).catch(() => undefined));
  if (!hasServer) return { state: 'missing', name, reasons: ['this page has no server to fetch it'] };
  return json(api.tokenizer.$get({ query: { name } }));
}

const statusQuery = (name: string | undefined) =>
  queryOptions({
    queryKey: ['tokenizer', name],
    queryFn: name ? () => fetchStatus(name) : skipToken,
    refetchInterval: ({ state }) => state.data?.state === 'loading' && 100,
    gcTime: Infinity,
  });

async function fetchTable(url: string): Promise<Vocabulary> {
  const unzipped = (await request(url)).body?.pipeThrough(new DecompressionStream('gzip'));
  return new Vocabulary(new Uint8Array(await new Response(unzipped).arrayBuffer()));
}

const tableQuery = (url: string | undefined) =>
  queryOptions({
    queryKey: ['vocabulary', url],
    queryFn: url ? () => fetchTable(url) : skipToken,
    gcTime: Infinity,
    structuralSharing: false,
  });

export interface Tokenizer {
  /** A choice made in the page is remembered for this run and `wanted`. */
  runId: string;
  /** What the run or model asks for. */
  wanted: string;
  /** A choice that cannot be found, and has given way to `--tokenizer`. */
  lost?: Extract<TokenizerStatus, { state: 'missing' }>;
  /** Absent when no tokenizer is named, or ids alone were chosen. */
  status?: TokenizerStatus;
  vocabulary?: Vocabulary;
  idsOnly: boolean;
  /** The trace was made with it, so no other can be chosen. */
  isFixed?: boolean;
  retry(): void;
}

/** A choice made for this run wins, then `--tokenizer`, then `standIn`, then `named`. Calls outside a run count as the playground's. */
export function useTokenizer(named: string | undefined, standIn?: string, runId = HISTORY_RUN): Tokenizer {
  const wanted = named ?? '';
  const server = useQuery(serverQuery);
  const chosen = useChosenTokenizer(runId, wanted);
  const ofChosen = useQuery(statusQuery(chosen === IDS_ONLY ? undefined : chosen)).data;
  const lost = server.data?.tokenizer && ofChosen?.state === 'missing' ? ofChosen : undefined;
  const name = (lost ? undefined : chosen) ?? server.data?.tokenizer ?? standIn ?? named;
  const idsOnly = name === IDS_ONLY;
  const found = useQuery(statusQuery(idsOnly || server.isPending ? undefined : name));
  const table = useQuery(tableQuery(found.data?.state === 'ready' ? found.data.tableUrl : undefined));
  const retry = () => void (table.error ? table : found).refetch();

  if (!name || idsOnly) return { runId, wanted, idsOnly, retry };
  const error = found.error ?? table.error;
  const waiting = !found.data || (found.data.state === 'ready' && !table.data);
  const status: TokenizerStatus | undefined = error
    ? { state: 'missing', name, reasons: [errorText(error)] }
    : waiting
      ? { state: 'loading', name: found.data?.name ?? name, receivedBytes: 0 }
      : found.data;
  return { runId, wanted, lost, status, vocabulary: table.data, idsOnly, retry };
}

/** Undefined goes back to finding the tokenizer by name. */
export function chooseTokenizer({ runId, wanted }: Tokenizer, choice: string | undefined): void {
  const earlier = chosenTokenizer(runId, wanted);
  saveChoice(runId, wanted, choice);
  if (earlier?.startsWith(FROM_FILE) && !isChosen(earlier)) void del(earlier, keptFiles).catch(() => undefined);
}

/** Takes a tokenizer, and with it the files that hold its chat template and special tokens. */
export async function chooseTokenizerFiles(tokenizer: Tokenizer, files: File[]): Promise<void> {
  const named = (wanted: string) => files.find(({ name }) => name === wanted);
  const beside = files.filter(({ name }) => TEMPLATE_FILE_NAMES.includes(name));
  const file = TOKENIZER_FILES.map(named).find(Boolean) ?? files.find((each) => !beside.includes(each));
  if (!file) throw new Error(`${files[0]?.name} holds no vocabulary; choose the tokenizer along with it.`);
  const texts = await Promise.all(beside.map(async (each) => [each.name, await each.text()]));
  const table = await reader()
    .readTokenizer(file, Object.fromEntries(texts))
    .catch((error: unknown) => {
      throw new Error(`${file.name}: ${errorText(error)}`);
    });
  const choice = `${FROM_FILE}${digest(table)}/${file.name}`;
  // If it cannot be stored it still serves until a reload, after which the page says that it is gone.
  await set(choice, table, keptFiles).catch(() => undefined);
  queryClient.setQueryData(statusQuery(choice).queryKey, fileStatus(choice, table));
  chooseTokenizer(tokenizer, choice);
}

const onScreen = new Set<Tokenizer>();

/** Makes this the tokenizer that a dropped tokenizer file replaces. */
export function useDropTarget(tokenizer: Tokenizer): void {
  useEffect(() => {
    onScreen.add(tokenizer);
    return () => void onScreen.delete(tokenizer);
  }, [tokenizer]);
}

const holdsVocabulary = (name: string) => TOKENIZER_FILES.includes(name) || /\.(model|tiktoken)$/.test(name);

export const areTokenizerFiles = (files: File[]) =>
  files.some(({ name }) => name === TOKENIZER_CONFIG || holdsVocabulary(name)) &&
  files.every(({ name }) => TEMPLATE_FILE_NAMES.includes(name) || holdsVocabulary(name));

export async function dropTokenizerFiles(files: File[]): Promise<void> {
  const [tokenizer] = onScreen;
  if (!tokenizer) throw new Error('this is a tokenizer; open a rollout first, then drop it again.');
  await chooseTokenizerFiles(tokenizer, files);
}

/** Waits for any download, and rejects with the reasons if there is no such tokenizer. */
export async function loadVocabulary(name: string): Promise<Vocabulary> {
  let status = await fetchStatus(name);
  while (status.state === 'loading') status = await fetchStatus(name);
  if (status.state === 'missing') throw new Error(`${name}: ${status.reasons.join('; ')}.`);
  queryClient.setQueryData(statusQuery(name).queryKey, status);
  return queryClient.ensureQueryData(tableQuery(status.tableUrl));
}

/** What `useTokenizer` would come to, outside a component. Undefined if there is none. */
export async function findVocabulary(named: string, standIn: string | undefined, runId: string) {
  const fromFlag = (await queryClient.ensureQueryData(serverQuery))?.tokenizer;
  const chosen = chosenTokenizer(runId, named);
  const load = async (name: string | null | undefined) =>
    name ? loadVocabulary(name).catch(() => undefined) : undefined;
  if (chosen === IDS_ONLY) return undefined;
  return chosen ? ((await load(chosen)) ?? load(fromFlag)) : load(fromFlag ?? standIn ?? named);
}

/** The table of a tokenizer that is bundled, kept or already loaded, so that checking dropped files never waits for the network. */
export async function tableAtHand(runId: string, model: string): Promise<Uint8Array | undefined> {
  const name = chosenTokenizer(runId, model) ?? model;
  const status =
    name === BUNDLED || name.startsWith(FROM_FILE)
      ? await queryClient.ensureQueryData(statusQuery(name))
      : (queryClient.getQueryData(statusQuery(name).queryKey) ?? (usesBundledVocabulary(name) ? bundled : undefined));
  return status?.state === 'ready'
    ? (await queryClient.ensureQueryData(tableQuery(status.tableUrl)).catch(() => undefined))?.table
    : undefined;
}
