import { readChatMessage } from '../protocols/chat/message';
import { type Message, rawPrompt } from '../trace/message';
import type { Importer } from './importer';
import type { RunLayout } from './layouts';
import { episodeOf, taskOfPrompt } from './shared/episode';
import { Fields, hasKeys, listOf, numbersIn, only } from './shared/fields';
import { Problems } from './shared/problems';
import { TraceBuilder } from './shared/trace-builder';

const OWN_COLUMNS = ['step', 'prompt', 'completion', 'advantage'];

/** Its folder counts as a run, which keeps it apart from another log of the same rollouts beside it. */
export const trlLayout: RunLayout = { rollouts: /(^|\/)completions_\d+\.parquet$/ };

/**
 * What `log_completions=True` writes. Reward functions and the user's own columns are not told apart, and the weights
 * are not there, so all of them are metrics and there is no reward.
 */
export const trlCompletions: Importer = {
  id: 'trl-completions',
  // A reward function may be named `reward`, and then only the order of the columns tells this from verifiers' rows.
  recognises: (record) =>
    hasKeys(record, ...OWN_COLUMNS) &&
    !hasKeys(record, 'example_id') &&
    (!hasKeys(record, 'reward') || /^step,prompt,completion,.*,advantage/.test(Object.keys(record as object).join())),
  read(record, fallbackId) {
    const fields = new Fields(record, '', new Problems());
    const messagesOf = (key: string, ofText: (text: string) => Message) => {
      const value = fields.wire[key];
      return typeof value === 'string' ? [ofText(value)] : listOf(readChatMessage)(value, key);
    };
    const prompt = messagesOf('prompt', rawPrompt);
    const builder = new TraceBuilder();
    builder.resume(prompt);
    builder.addTranscript(messagesOf('completion', (content) => ({ role: 'assistant', content })));
    return only({
      ...builder.build(fallbackId),
      episode: episodeOf({ step: fields.number('step'), task: taskOfPrompt(prompt) }),
      advantage: fields.number('advantage'),
      metrics: numbersIn(record, OWN_COLUMNS),
      problems: fields.problems.found,
    });
  },
};
