import { readChatMessage } from '../protocols/chat/message';
import { joinPath } from '../support/decode';
import { asArray, asString, dig } from '../support/json';
import { ShapeError } from '../support/shape-error';
import { ellipsis } from '../support/words';
import { type Message, messageText } from '../trace/message';
import { emptyTrace, type Trace } from '../trace/trace';
import type { Importer } from './importer';
import type { RunLayout } from './layouts';
import { episodeOf, groupOf, splitOf } from './shared/episode';
import { Fields, hasArrays, hasKeys, listOf, numbersIn, readEach, rewardsOf } from './shared/fields';
import { Problems } from './shared/problems';
import { TraceBuilder } from './shared/trace-builder';

export const rllmLayout: RunLayout = {
  rollouts: /(^|\/)episode_hash[^/]+\.json$/,
  root: /(episodes\/)?([^/]+_step_\d+_epoch_\d+\/)?[^/]+$/,
  ignored: /(^|\/)batch_summary\.json$/,
  describe: (path) => ({ split: splitOf(/(?:^|\/)([a-z]+)_step_\d+_epoch_\d+\/[^/]+$/.exec(path)?.[1]) }),
};

const LIMITS = new Map([
  ['max_prompt_length_exceeded', 'max_input_tokens'],
  ['max_response_length_exceeded', 'max_output_tokens'],
  ['max_turns_exceeded', 'max_turns'],
]);

/** The compact form keeps each message once, with its parent `p`. A step names its last message, and their number. */
function readHistory(value: unknown, path: string, trajectory: Fields): Message[] {
  if (!hasArrays(value, 'messages_ref')) return listOf(readChatMessage)(value, path);
  const [leaf, length] = asArray(dig(value, 'messages_ref'));
  const chain = new Map<string, Message>();
  for (let id = asString(leaf); id !== undefined && !chain.has(id); ) {
    const node = dig(trajectory.wire.message_nodes, id);
    chain.set(id, readChatMessage(dig(node, 'm'), trajectory.pathOf('message_nodes', id, 'm')));
    id = asString(dig(node, 'p'));
  }
  if (chain.size !== length) throw new ShapeError(path, `names ${length} messages, but leads to ${chain.size}`);
  return [...chain.values()].reverse();
}

const isReply = ({ role }: Message) => role === 'assistant';

/** A step repeats the conversation. Some agents save it before the reply, and some after the environment's answer. */
function addStep(builder: TraceBuilder, step: Fields, position: number, trajectory: Fields): void {
  const history = step.optional('chat_completions', (value, path) => readHistory(value, path, trajectory)) ?? [];
  const text = step.text('model_response');
  const last = history.findLastIndex(isReply);
  const saved = history[last];
  const isNew = history.filter(isReply).length > position;
  const isSaved = saved && (last === history.length - 1 || (isNew && (!text || messageText(saved) === text)));
  const reply = isSaved ? saved : text && { role: 'assistant', content: text };
  if (history.length) builder.resume(isSaved ? history.slice(0, last) : history);
  if (reply) builder.answer({ reply, call: {} });
  for (const message of isSaved ? history.slice(last + 1) : []) builder.add(message);
}

/** The hash is of the whole task, which is any object. Its question, if it has a usual name, makes it readable. */
function taskOf(episode: Fields): string | undefined {
  const { task } = episode.wire;
  const question = [task, ...['question', 'problem', 'prompt', 'instruction'].map((key) => dig(task, key))]
    .map(asString)
    .find(Boolean);
  const hash = episode.label('task_hash');
  return hash && `${ellipsis((question ?? 'task').slice(0, 400).replace(/\s+/g, ' ').trim(), 48)} #${hash}`;
}

/** Each trajectory is one agent's part in the episode. */
export const rllmEpisode: Importer = {
  id: 'rllm-episode',
  recognises: (record) => hasKeys(record, 'episode_id', 'task_hash') && hasArrays(record, 'trajectories'),
  read(record, fallbackId) {
    const fields = new Fields(record, '', new Problems());
    const id = fields.label('episode_id');
    const step = fields.number('training_step');
    const task = taskOf(fields);
    const reason = fields.text('termination_reason') ?? '';
    const message = asString(dig(record, 'metadata', 'error', 'message')) ?? '';
    const errors = /error|timeout/.test(reason) ? [{ type: reason, message }] : [];
    const ofAgent = (agent?: string): Partial<Trace> => ({
      agent,
      // An id is `<task>:<rollout>`, and advantages are taken among the trajectories of one task and name.
      episode: episodeOf({ id, step, task, group: groupOf(step, /^(.+):\d+$/.exec(id ?? '')?.[1] ?? task, agent) }),
      metrics: numbersIn({ is_correct: fields.wire.is_correct, ...fields.child('metrics')?.wire }),
      stopCondition: LIMITS.get(reason) ?? (reason || undefined),
      ok: !errors.length,
      errors,
    });
    const trajectories = asArray(fields.wire.trajectories);
    if (!trajectories.length)
      return { traces: [], emptyEpisode: { ...emptyTrace(fallbackId), ...ofAgent() }, skipped: [] };
    return readEach(trajectories, (value, position) => {
      const trajectory = new Fields(value, joinPath('trajectories', position), new Problems());
      const { wire, problems } = trajectory;
      const builder = new TraceBuilder();
      const steps = listOf((item, at) => new Fields(item, at, problems))(wire.steps, trajectory.pathOf('steps'));
      for (const [turn, each] of steps.entries()) addStep(builder, each, turn, trajectory);
      return {
        ...builder.build(trajectory.label('uid') ?? `${fallbackId}.${position}`),
        ...ofAgent(trajectory.text('name')),
        rewards: rewardsOf(trajectory.number('reward')),
        problems: [...fields.problems.found, ...problems.found],
      };
    });
  },
};
