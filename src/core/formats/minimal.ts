import { readChatMessage } from '../protocols/chat/message';
import { decode, decodeTokenIds, jsonObject } from '../support/decode';
import type { Importer } from './importer';
import { episodeOf } from './shared/episode';
import { Fields, hasArrays, listOf, numbersIn, only, rewardsOf } from './shared/fields';
import { fitMessages, flatTrace, readColumns, taskOfSequence } from './shared/flat-sequence';
import { Problems } from './shared/problems';
import { tokenExport } from './token-export';

const firstArray = (record: unknown, ...keys: string[]) => keys.find((key) => hasArrays(record, key));
const maskKey = (record: unknown) => firstArray(record, 'mask', 'loss_mask');

/** Much else is called `ids`, so that spelling needs a mask beside it. */
const idsKey = (record: unknown) => firstArray(record, 'token_ids', 'input_ids', ...(maskKey(record) ? ['ids'] : []));

/** Our own format, for any trainer that can write ids, a mask and logprobs. docs/formats.md describes it. */
export const minimal: Importer = {
  id: 'minimal',
  recognises: (record) => idsKey(record) !== undefined && !tokenExport.recognises(record),
  read(record, fallbackId) {
    const fields = new Fields(record, '', new Problems());
    const key = idsKey(record) ?? 'token_ids';
    const sequence = readColumns(fields, decodeTokenIds(fields.wire[key], key), {
      mask: maskKey(record) ?? 'mask',
      logprobs: 'logprobs',
      trainerLogprobs: 'trainer_logprobs',
    });
    const messages = fields.optional('messages', (value, path) =>
      fitMessages(listOf(readChatMessage)(value, path), sequence, path),
    );
    const call = {
      model: fields.text('model'),
      finishReason: fields.text('finish_reason'),
      sampling: fields.optional('sampling', (value, path) => decode(jsonObject, value, path)),
    };
    return only({
      ...flatTrace(fields.label('id') ?? fallbackId, { ...sequence, messages, call }, fields.problems),
      episode: episodeOf({
        step: fields.number('step'),
        task: fields.label('task') ?? taskOfSequence(sequence),
        group: fields.label('group'),
      }),
      rewards: rewardsOf(fields.number('reward')),
      advantage: fields.number('advantage'),
      metrics: numbersIn(fields.child('metrics')?.wire),
    });
  },
};
