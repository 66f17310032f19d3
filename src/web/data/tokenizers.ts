import { queryOptions, skipToken, useQuery } from '@tanstack/react-query';
import type { Example } from '../../core/runs/examples';
import { errorText } from '../../core/support/words';
import { BUNDLED_TOKENIZER, type TokenizerStatus, usesBundledVocabulary } from '../../core/tokenizer/status';
import { Vocabulary } from '../../core/tokenizer/vocabulary';
import { api, json, request } from './api';
import { hasServer } from './environment';
import { usePreferences } from './preferences';
import { queryClient, serverQuery } from './query-client';
import { reader } from './reader';

/** Choices that are not names to look up. */
export const BUNDLED = 'bundled:';
export const IDS_ONLY = 'none:';
const FROM_FILE = 'file:';
const OWN_TOKENS = 'example:';

/** What an example is read with, so that it needs no network. */
export const tokenizerOfExample = ({ ownTokens }: Example) => (ownTokens ? OWN_TOKENS + ownTokens : BUNDLED);

const bundled: TokenizerStatus = {
  state: 'ready',
  name: BUNDLED_TOKENIZER.name,
  source: 'bundled',
  tableUrl: BUNDLED_TOKENIZER.path,
};

async function fetchStatus(name: string): Promise<TokenizerStatus> {
  if (name.startsWith(OWN_TOKENS))
    return { state: 'ready', name: 'Its own tokens', source: 'bundled', tableUrl: name.slice(OWN_TOKENS.length) };
  if (name === BUNDLED || (!hasServer && usesBundledVocabulary(name))) return bundled;
  if (name.startsWith(FROM_FILE))
    return { state: 'missing', name: name.slice(FROM_FILE.length), reasons: ['a chosen file is forgotten on reload'] };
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
  /** What the run or model asks for; a choice made in the page is remembered under it. */
  wanted: string;
  /** Absent when no tokenizer is named, or ids alone were chosen. */
  status?: TokenizerStatus;
  vocabulary?: Vocabulary;
  idsOnly: boolean;
  retry(): void;
}

/** A choice in the page wins, then `--tokenizer`, then `standIn`, then `named`. */
export function useTokenizer(named: string | undefined, standIn?: string): Tokenizer {
  const wanted = named ?? '';
  const server = useQuery(serverQuery);
  const chosen = usePreferences(({ tokenizerChoices }) =>
    Object.hasOwn(tokenizerChoices, wanted) ? tokenizerChoices[wanted] : undefined,
  );
  const name = chosen ?? server.data?.tokenizer ?? standIn ?? named;
  const idsOnly = name === IDS_ONLY;
  const found = useQuery(statusQuery(idsOnly || server.isPending ? undefined : name));
  const table = useQuery(tableQuery(found.data?.state === 'ready' ? found.data.tableUrl : undefined));
  const retry = () => void (table.error ? table : found).refetch();

  if (!name || idsOnly) return { wanted, idsOnly, retry };
  const error = found.error ?? table.error;
  const waiting = !found.data || (found.data.state === 'ready' && !table.data);
  const status: TokenizerStatus | undefined = error
    ? { state: 'missing', name, reasons: [errorText(error)] }
    : waiting
      ? { state: 'loading', name: found.data?.name ?? name, receivedBytes: 0 }
      : found.data;
  return { wanted, status, vocabulary: table.data, idsOnly, retry };
}

/** Undefined goes back to finding the tokenizer by name. */
export function chooseTokenizer(wanted: string, choice: string | undefined): void {
  usePreferences.setState(({ tokenizerChoices: { [wanted]: _earlier, ...others } }) => ({
    tokenizerChoices: choice ? { ...others, [wanted]: choice } : others,
  }));
}

export async function chooseTokenizerFile(wanted: string, file: File): Promise<void> {
  const table = await reader.readTokenizer(file).catch((error: unknown) => {
    throw new Error(`${file.name}: ${errorText(error)}`);
  });
  const choice = FROM_FILE + file.name;
  const tableUrl = `${choice}#${performance.now()}`;
  queryClient.setQueryData(tableQuery(tableUrl).queryKey, new Vocabulary(table));
  queryClient.setQueryData(statusQuery(choice).queryKey, {
    state: 'ready',
    name: file.name,
    source: 'chosen file',
    tableUrl,
  });
  chooseTokenizer(wanted, choice);
}

/** Waits for any download, and rejects with the reasons if there is no such tokenizer. */
export async function loadVocabulary(name: string): Promise<Vocabulary> {
  let status = await fetchStatus(name);
  while (status.state === 'loading') status = await fetchStatus(name);
  if (status.state === 'missing') throw new Error(`${name}: ${status.reasons.join('; ')}.`);
  queryClient.setQueryData(statusQuery(name).queryKey, status);
  return queryClient.ensureQueryData(tableQuery(status.tableUrl));
}

/** The table of a tokenizer that is bundled or already loaded, so that checking dropped files never waits for the network. */
export async function tableAtHand(model: string): Promise<Uint8Array | undefined> {
  const name = usePreferences.getState().tokenizerChoices[model] ?? model;
  const status =
    queryClient.getQueryData(statusQuery(name).queryKey) ?? (usesBundledVocabulary(name) ? bundled : undefined);
  return status?.state === 'ready'
    ? (await queryClient.ensureQueryData(tableQuery(status.tableUrl)).catch(() => undefined))?.table
    : undefined;
}
