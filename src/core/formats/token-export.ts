import type { Importer } from './importer';
import { episodeOf } from './shared/episode';
import { Fields, hasArrays, only } from './shared/fields';
import { flatTrace, readColumns, taskOfSequence } from './shared/flat-sequence';
import { Problems } from './shared/problems';

/** One training sequence from prime-rl's `token_exports`. It has no id, text or reward. */
export const tokenExport: Importer = {
  id: 'prime-rl-token-export',
  recognises: (record) => hasArrays(record, 'token_ids', 'loss_mask', 'inference_logprobs'),
  read(record, fallbackId) {
    const fields = new Fields(record, '', new Problems());
    const sequence = readColumns(fields, {
      ids: 'token_ids',
      mask: 'loss_mask',
      logprobs: 'inference_logprobs',
      trainerLogprobs: 'trainer_logprobs',
      advantages: 'advantages',
      entropies: 'entropy',
    });
    return only({
      ...flatTrace(fallbackId, sequence, fields.problems),
      episode: episodeOf({
        env: fields.label('env_name'),
        step: fields.number('step'),
        split: 'train',
        task: taskOfSequence(sequence),
      }),
    });
  },
};
