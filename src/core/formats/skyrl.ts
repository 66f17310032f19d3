import * as z from 'zod/mini';
import { decode, decodeNumbers } from '../support/decode';
import { sum } from '../support/lists';
import type { Importer } from './importer';
import type { RunLayout } from './layouts';
import { episodeOf, taskOfTrace } from './shared/episode';
import { Fields, hasArrays, hasKeys, only, rewardsOf } from './shared/fields';
import { Problems } from './shared/problems';
import { decodedTextTrace } from './shared/trace-builder';

const DUMP = /(?:^|\/)(?:global_step_(\d+)_evals|eval_only)\/[^/]+\.jsonl$/;

export const skyRlLayout: RunLayout = {
  rollouts: DUMP,
  root: /(dumped_evals\/)?[^/]+\/[^/]+$/,
  ignored: /(^|\/)aggregated_results\.jsonl$/,
  describe(path) {
    const step = DUMP.exec(path)?.[1];
    return { step: step === undefined ? undefined : Number(step) };
  },
};

const textSchema = z.object({ input_prompt: z.string(), output_response: z.string() });

export const skyRlEvaluation: Importer = {
  id: 'skyrl-evaluation',
  recognises: (record) => hasKeys(record, 'input_prompt', 'output_response', 'score'),
  read(record, fallbackId) {
    const { input_prompt: prompt, output_response: response } = decode(textSchema, record);
    const fields = new Fields(record, '', new Problems());
    const trace = decodedTextTrace(fallbackId, prompt, response);
    // A list has a reward for each token, and SkyRL reports their sum.
    const score = hasArrays(record, 'score')
      ? fields.optional('score', (value, path) => sum(decodeNumbers(value, path), (reward) => reward))
      : fields.number('score');
    return only({
      ...trace,
      calls: trace.calls.map((call) => ({ ...call, finishReason: fields.text('stop_reason') })),
      episode: episodeOf({ env: fields.label('data_source'), task: taskOfTrace(trace), split: 'eval' }),
      keepsSpecialTokens: true,
      rewards: rewardsOf(score),
      problems: fields.problems.found,
    });
  },
};
