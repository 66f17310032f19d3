import { joinPath } from '../../support/decode';
import { asArray, asNumber, dig, isObject } from '../../support/json';
import type { Importer } from '../importer';
import { STAND_IN } from '../layouts';
import { hasArrays, hasKeys, only, readEach } from '../shared/fields';
import { placeOf } from './layout';
import { isConversation, isTrainerRow, readSample } from './sample';

const isSample = (record: unknown) =>
  (hasArrays(record, 'tokens') && hasKeys(record, 'response_length')) || isTrainerRow(record) || isConversation(record);

const sampleOf = (record: unknown) => (isObject(dig(record, 'sample')) ? dig(record, 'sample') : record);

/** The samples of slime and Miles: one by itself, one with its dump's header, or the whole `{rollout_id, samples}`. */
export const slimeSamples: Importer = {
  id: 'slime',
  pickle: {
    tables: ['samples', 'rollout_data'],
    lengthOf: 'tokens',
    shared: ['rollout_id', 'raw_reward'],
    rowKey: 'sample',
  },
  recognises: (record) => isSample(record) || isSample(dig(record, 'sample')) || isSample(dig(record, 'samples', 0)),
  read(record, fallbackId, related) {
    const sample = isSample(record) ? record : dig(record, 'sample');
    // A dump's `rollout_id` is its step. A sample's own names its episode.
    const header = sample === record ? undefined : record;
    if (!isSample(sample)) {
      return readEach(asArray(dig(record, 'samples')), (each, position) =>
        readSample(each, joinPath('samples', position), `${fallbackId}.${position}`, header, []),
      );
    }
    const path = header ? 'sample' : '';
    const index = dig(sample, 'index') ?? dig(sample, 'sample_index') ?? dig(sample, 'sample_indices');
    const place = placeOf(fallbackId, asNumber(index));
    if (!place) return only(readSample(sample, path, fallbackId, header, []));
    const { id, step, split } = place;
    const read = readSample(sample, path, id, header ?? { rollout_id: step }, related.map(sampleOf));
    const trace = { ...read, episode: { ...read.episode, split } };
    if (hasKeys(sample, 'index')) return only(trace);
    // The other files of a step add to its dump, and stand in for it while it is not there.
    const isCopy = !isTrainerRow(sample) && !isConversation(sample);
    return { ...only(trace), rank: STAND_IN, belongsTo: isCopy ? undefined : { trace: id } };
  },
};
