import * as z from 'zod/mini';
import { decode } from '../support/decode';
import { pick } from '../support/json';
import type { Importer } from './importer';
import type { RunLayout } from './layouts';
import { episodeOf, groupOf, splitOf, taskOfTrace } from './shared/episode';
import { Fields, hasKeys, numbersIn, only, rewardsOf } from './shared/fields';
import { Problems } from './shared/problems';
import { decodedTextTrace } from './shared/trace-builder';

const FILLER = /^(data|dir|(dump|generation|log|output|result|sample|rollout)s?)$/;

/** Only a name that is all about the split counts, since an experiment may well be called `fix_eval`. */
function splitOfFolder(name: string) {
  const words = name.toLowerCase().split(/[-_]/);
  const [word, ...others] = words.filter((each) => !FILLER.test(each));
  if (word === undefined) return /rollout/i.test(name) ? 'train' : undefined;
  return others.length || /^(test|dev)/.test(word) ? undefined : splitOf(word);
}

/** Training and validation dumps have the same keys and file names. The user names their folders. */
export const verlLayout: RunLayout = {
  describe(path) {
    const folders = /(^|\/)\d+\.jsonl$/.test(path) ? path.split('/').slice(-3, -1) : [];
    return { split: folders.map(splitOfFolder).findLast(Boolean) };
  },
};

const textSchema = z.object({ input: z.string(), output: z.string() });

/** verl removes special tokens when it decodes, so the ids cannot be recovered and none are shown. */
export const verlDump: Importer = {
  id: 'verl-dump',
  recognises: (record) => hasKeys(record, 'input', 'output', 'score', 'step'),
  read(record, fallbackId) {
    const { input, output } = decode(textSchema, record);
    const fields = new Fields(record, '', new Problems());
    const trace = decodedTextTrace(fields.label('request_id') ?? fallbackId, input, output);
    const step = fields.number('step');
    const uid = fields.label('uid');
    const [, prompt = uid, session, position = '0'] = /^(.+)_(\d+)_(\d+)$/.exec(uid ?? '') ?? [];
    return only({
      ...trace,
      episode: episodeOf({
        id: session && `${prompt}_${session}`,
        step,
        // The input of a session's later output is a context that the agent made, not the task.
        task: position === '0' ? taskOfTrace(trace) : undefined,
        group: prompt && groupOf(step, prompt),
      }),
      rewards: rewardsOf(fields.number('score')),
      metrics: numbersIn(record, ['score', 'step', 'gts', 'request_id', 'uid']),
      info: pick(record, 'gts', 'uid'),
      problems: fields.problems.found,
    });
  },
};
