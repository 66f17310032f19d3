import { readChatMessage, readTool } from '../protocols/chat/message';
import { decodeObject, joinPath } from '../support/decode';
import { asString, isObject } from '../support/json';
import { ShapeError } from '../support/shape-error';
import { type Message, messageText, rawPrompt } from '../trace/message';
import type { Split } from '../trace/trace';
import type { Importer } from './importer';
import { alternativeRows, MINIMAL_FIELDS, type MinimalField, OTHER_NAMES, versionRows } from './minimal-schema';
import { nemoRl } from './nemo-rl';
import { episodeOf, splitOf, taskOfPrompt } from './shared/episode';
import {
  Fields,
  hasArrays,
  listOf,
  numbersIn,
  only,
  pairRowsReader,
  type Read,
  readerOf,
  readText,
  rewardsOf,
} from './shared/fields';
import {
  columnOver,
  type FlatSequence,
  fitMessages,
  flatTrace,
  readColumns,
  rowsOver,
  taskOfSequence,
} from './shared/flat-sequence';
import { Problems } from './shared/problems';
import { tokenExport } from './token-export';

const arrayKey = (record: unknown, field: MinimalField) =>
  [field, ...(OTHER_NAMES[field] ?? [])].find((key) => hasArrays(record, key));

/** Much else is called `ids`, so that spelling needs a mask beside it. */
function hasIds(record: unknown): boolean {
  const key = arrayKey(record, 'token_ids');
  return key === 'ids' ? arrayKey(record, 'mask') !== undefined : key !== undefined;
}

const readRows = pairRowsReader(alternativeRows);
const readVersions = readerOf(versionRows);
const FIELD_NAMES = Object.keys(MINIMAL_FIELDS) as MinimalField[];
const LABELS = ['id', 'env', 'task', 'group'];

/** Our own format, for any trainer that can write ids, a mask and logprobs. docs/formats.md describes it. */
export const minimal: Importer = {
  id: 'minimal',
  recognises: (record) => hasIds(record) && ![tokenExport, nemoRl].some((other) => other.recognises(record)),
  read(record, fallbackId) {
    const fields = new Fields(record, '', new Problems());
    const keyOf = (field: MinimalField) => (OTHER_NAMES[field] && arrayKey(record, field)) ?? field;
    const sequence = readSequence(fields, keyOf);
    const chatKey = fields.wire.messages == null && isPrompt(fields.wire.prompt) ? 'prompt' : 'messages';
    const messages = fields.optional(chatKey, (value, path) =>
      chatKey === 'prompt' && typeof value === 'string'
        ? [rawPrompt(value)]
        : fitMessages(listOf(readChatMessage)(value, path), sequence, path),
    );
    const call = {
      model: fields.text('model'),
      finishReason: fields.text('finish_reason'),
      sampling: fields.optional('sampling', decodeObject),
    };
    const trace = flatTrace(fields.label('id') ?? fallbackId, { ...sequence, messages, call }, fields.problems);
    const firstReply = trace.nodes.findIndex(({ sampled }) => sampled);
    const prompt = trace.nodes.slice(0, Math.max(firstReply, 0)).map(({ message }) => message);
    const task = fields.label('task');
    // The default group goes by ids, since the messages may be only a part of the prompt.
    const episode = episodeOf({
      env: fields.label('env'),
      step: fields.number('step'),
      split: fields.optional('split', readSplit),
      task: task ?? taskOfSequence(sequence),
      group: fields.label('group'),
    });
    const { info } = fields.wire;

    const taken = new Set(FIELD_NAMES.map(keyOf));
    if (chatKey !== 'prompt') taken.delete('prompt');
    for (const key of LABELS) if (fields.wire[key] !== '' && !fields.label(key)) taken.delete(key);
    return {
      ...only({
        ...trace,
        episode: { ...episode, task: task ?? taskOfText(prompt) ?? episode.task },
        tools: fields.optional('tools', listOf(decodeObject))?.map(readTool) ?? [],
        rewards: rewardsOf(fields.number('reward')),
        advantage: fields.number('advantage'),
        metrics: numbersIn(fields.child('metrics')?.wire),
        info: isObject(info) ? info : info == null ? undefined : { info },
      }),
      ignoredKeys: Object.keys(fields.wire).filter((key) => fields.wire[key] != null && !taken.has(key)),
    };
  },
};

const isPrompt = (value: unknown) =>
  typeof value === 'string' || (Array.isArray(value) && isObject(value[0]) && asString(value[0].role) !== undefined);

function readSequence(fields: Fields, keyOf: (field: MinimalField) => string): FlatSequence {
  const sequence = readColumns(fields, {
    ids: keyOf('token_ids'),
    mask: keyOf('mask'),
    logprobs: 'logprobs',
    trainerLogprobs: 'trainer_logprobs',
    referenceLogprobs: keyOf('reference_logprobs'),
    entropies: 'entropies',
    advantages: 'advantages',
  });
  if (sequence.isOutline) return sequence;
  const readColumn = columnOver(sequence.mask);
  const readWeights: Read<FlatSequence['lossWeights']> = (value, path) =>
    Object.fromEntries(
      Object.entries(decodeObject(value, path))
        .filter(([, weights]) => weights !== null)
        .map(([name, weights]) => [name, readColumn(weights, joinPath(path, name))]),
    );
  return {
    ...sequence,
    versions: fields.optional('weight_versions', rowsOver(sequence.mask, readVersions)),
    lossWeights: fields.optional('loss_weights', readWeights),
    alternatives: fields
      .optional(keyOf('top_logprobs'), rowsOver(sequence.mask, readRows))
      ?.map((row) =>
        row
          ?.map(([tokenId, logprob]) => ({ tokenId, logprob: logprob ?? Number.NEGATIVE_INFINITY, text: '' }))
          .sort((left, right) => right.logprob - left.logprob),
      ),
  };
}

function readSplit(value: unknown, path: string): Split {
  const split = splitOf(readText(value, path));
  if (!split) throw ShapeError.expected(path, '"train" or "eval"', value);
  return split;
}

/** Only the user's words and a rendered prompt tell tasks apart; a system message alone is the same for all. */
function taskOfText(prompt: Message[]): string | undefined {
  const last = prompt.at(-1);
  if (!last || last.role === 'system' || !messageText(last).trim()) return undefined;
  // Replies inside a prompt are examples or history, and the question comes after them.
  return taskOfPrompt(
    prompt.map((message) => (message.role === 'assistant' ? { ...message, role: 'example' } : message)),
  );
}
