import * as z from 'zod/mini';

const field = <T extends z.ZodMiniType>(schema: T, description: string) =>
  z.nullish(schema).check(z.describe(description));

const ids = z.array(z.int());
const flags = z.array(z.literal([0, 1, true, false]));
const numbers = z.array(z.nullable(z.number()));
const score = z.union([z.number(), z.boolean()]);
const label = z.union([z.string(), z.number()], { error: 'a name or a number' });
const object = z.record(z.string(), z.unknown());
const messages = z.array(z.looseObject({ role: z.string() }));

export const versionRows = z.array(z.nullable(label));
export const alternativeRows = z.array(z.nullable(z.array(z.tuple([z.int(), z.nullable(z.number())]))));

const column = (what: string) => field(numbers, `${what} One for each token, or for each 1 in the mask.`);

/** The fields of the minimal format. Its reader takes these and no others, and `rollout.schema.json` is made from them. */
export const MINIMAL_FIELDS = {
  token_ids: field(ids, 'The whole sequence, prompt included, without padding.'),
  mask: field(flags, '1 for each token that the model sampled. Each run of 1s is a turn.'),
  logprobs: column('Logprobs from the sampler.'),
  trainer_logprobs: column("Logprobs from the trainer's forward pass."),
  reference_logprobs: column('Logprobs from the reference model.'),
  entropies: column('Entropies in nats.'),
  advantages: column('Advantages, where they differ between tokens.'),
  weight_versions: field(versionRows, 'The version of the weights that sampled each token, laid out like logprobs.'),
  loss_weights: field(z.record(z.string(), numbers), 'For each term of the loss, weights laid out like logprobs.'),
  top_logprobs: field(alternativeRows, 'Alternatives, laid out like logprobs: each a list of [id, logprob].'),
  messages: field(messages, 'Chat messages: the prompt alone, or with one assistant message for each turn.'),
  prompt: field(z.union([z.string(), messages]), 'The prompt as text or messages. Read if there is no "messages".'),
  tools: field(z.array(object), 'The tools offered to the model, as in a Chat request.'),
  id: field(label, 'Unique to the rollout.'),
  reward: field(score, 'The total reward. Leave it out for an unscored rollout.'),
  advantage: field(score, 'The advantage of the whole rollout.'),
  step: field(z.number(), 'The training step.'),
  split: field(z.string(), '"train" or "eval".'),
  env: field(label, 'The environment or dataset.'),
  task: field(label, 'The same for every rollout of one problem, in every run.'),
  group: field(label, 'Shared by rollouts that are compared with each other, and by no others in the run.'),
  metrics: field(object, 'Numbers to sort and filter by.'),
  info: field(z.unknown(), 'Anything else, to be shown beside the rollout.'),
  model: field(z.string(), 'Names the tokenizer.'),
  finish_reason: field(z.string(), 'Of the last turn: "stop", "length" or "tool_calls".'),
  sampling: field(object, 'Request fields, such as "temperature".'),
};

export type MinimalField = keyof typeof MINIMAL_FIELDS;

/** Other names for a field. The first that a record has is read. */
export const OTHER_NAMES: Partial<Record<MinimalField, string[]>> = {
  token_ids: ['input_ids', 'ids'],
  mask: ['loss_mask'],
  reference_logprobs: ['ref_logprobs'],
  top_logprobs: ['alternatives'],
};

export function minimalJsonSchema() {
  const others = Object.entries(MINIMAL_FIELDS).flatMap(([key, schema]) =>
    (OTHER_NAMES[key as MinimalField] ?? []).map((name) => [name, schema.check(z.describe(`Read as "${key}".`))]),
  );
  const withArray = (key: string) => ({ required: [key], properties: { [key]: { type: 'array' } } });
  return {
    ...z.toJSONSchema(z.looseObject({ ...MINIMAL_FIELDS, ...Object.fromEntries(others) })),
    title: "One rollout in Tokenloupe's minimal format",
    anyOf: [
      withArray('token_ids'),
      withArray('input_ids'),
      { ...withArray('ids'), anyOf: [withArray('mask'), withArray('loss_mask')] },
    ],
  };
}
