import * as z from 'zod/mini';
import { decode } from '../support/decode';
import { rawPrompt } from '../trace/message';
import type { Importer } from './importer';
import { episodeOf, taskOfPrompt } from './shared/episode';
import { Fields, hasKeys, numbersIn, only, rewardsOf } from './shared/fields';
import { Problems } from './shared/problems';
import { decodedTextTrace } from './shared/trace-builder';

const textSchema = z.object({ input: z.string(), output: z.string() });

/** verl removes special tokens when it decodes, so the ids cannot be recovered and none are shown. */
export const verlDump: Importer = {
  id: 'verl-dump',
  recognises: (record) => hasKeys(record, 'input', 'output', 'score', 'step'),
  read(record, fallbackId) {
    const { input, output } = decode(textSchema, record);
    const fields = new Fields(record, '', new Problems());
    return only({
      ...decodedTextTrace(fields.label('request_id') ?? fallbackId, input, output),
      episode: episodeOf({ step: fields.number('step'), task: taskOfPrompt([rawPrompt(input)]) }),
      rewards: rewardsOf(fields.number('score')),
      metrics: numbersIn(record, ['score', 'step', 'gts', 'request_id']),
      problems: fields.problems.found,
    });
  },
};
