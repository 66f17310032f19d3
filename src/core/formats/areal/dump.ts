import * as z from 'zod/mini';
import { decode } from '../../support/decode';
import { rawPrompt } from '../../trace/message';
import type { Importer } from '../importer';
import { episodeOf, groupOf, taskOfPrompt } from '../shared/episode';
import { Fields, hasKeys, numbersIn, only, rewardsOf } from '../shared/fields';
import { Problems } from '../shared/problems';
import { decodedTextTrace } from '../shared/trace-builder';

const textSchema = z.object({ prompt: z.string(), completion: z.string() });

export const arealDump: Importer = {
  id: 'areal-dump',
  recognises: (record) => hasKeys(record, 'task_id', 'seqlen', 'head_version'),
  read(record, fallbackId) {
    const { prompt, completion } = decode(textSchema, record);
    const fields = new Fields(record, '', new Problems());
    // AReaL files a rollout under the newest weights that it used. Prompt tokens have version -1.
    const step = [fields.number('tail_version'), fields.number('head_version')].find((version = -1) => version >= 0);
    return only({
      ...decodedTextTrace(fallbackId, prompt, completion),
      // `task_id` counts submissions: it tells a group, but only the prompt tells the same task in another run.
      episode: episodeOf({
        step,
        task: taskOfPrompt([rawPrompt(prompt)]),
        group: groupOf('task', fields.label('task_id')),
      }),
      rewards: rewardsOf(fields.number('reward')),
      metrics: numbersIn(record, ['task_id', 'sample_idx', 'reward']),
      problems: fields.problems.found,
    });
  },
};
