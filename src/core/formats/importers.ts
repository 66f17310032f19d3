import { batchInput, batchOutput } from './api-logs/batch';
import { bareResponse, conversation, requestResponsePair, sessionLabels } from './api-logs/plain';
import { arealDump } from './areal/dump';
import { arealInteractions } from './areal/interactions';
import { atif } from './atif';
import type { Importer } from './importer';
import { inspectLog, inspectSample } from './inspect/log';
import { minimal } from './minimal';
import { slimeSamples } from './slime';
import { tokenExport } from './token-export';
import { verifiersEpisode, verifiersTrace } from './verifiers/episode';
import { verifiersV0 } from './verifiers-v0/rollout';
import { verlDump } from './verl';

/** Tried in order on the content of each record; file names prove nothing. */
export const IMPORTERS: Importer[] = [
  atif,
  inspectLog,
  inspectSample,
  verifiersEpisode,
  verifiersTrace,
  tokenExport,
  arealDump,
  arealInteractions,
  verifiersV0,
  verlDump,
  slimeSamples,
  minimal,
  batchInput,
  batchOutput,
  requestResponsePair,
  bareResponse,
  conversation,
  sessionLabels,
];
