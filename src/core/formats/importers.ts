import { batchInput, batchOutput } from './api-logs/batch';
import { bareResponse, requestResponsePair, sessionLabels } from './api-logs/plain';
import { arealDump } from './areal/dump';
import { arealInteractions } from './areal/interactions';
import { artTrajectory } from './art';
import { atif } from './atif';
import { conversation } from './chat-log';
import { harborTrial } from './harbor';
import type { Importer } from './importer';
import { inspectLog, inspectSample } from './inspect/log';
import { minimal } from './minimal';
import { nemoGym } from './nemo-gym';
import { nemoRl } from './nemo-rl';
import { rllmEpisode } from './rllm';
import { skyRlEvaluation } from './skyrl';
import { slimeSamples } from './slime';
import { tokenExport } from './token-export';
import { tokenTable } from './token-table';
import { trlCompletions } from './trl';
import { verifiersEpisode, verifiersTrace } from './verifiers/episode';
import { verifiersV0 } from './verifiers-v0/rollout';
import { verlDump } from './verl';

/** Tried in order on the content of each record; file names prove nothing. */
export const IMPORTERS: Importer[] = [
  atif,
  harborTrial,
  nemoRl,
  nemoGym,
  skyRlEvaluation,
  rllmEpisode,
  inspectLog,
  inspectSample,
  verifiersEpisode,
  verifiersTrace,
  tokenExport,
  arealDump,
  arealInteractions,
  tokenTable,
  artTrajectory,
  trlCompletions,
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
