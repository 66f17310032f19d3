import { count, integer } from '../support/words';

const CAPTURE = 'or record through the proxy with `--capture tokens`';
const RECORD = 'Record the calls through the proxy';

/** Each input that a rule can lack, and the field or flag that supplies it. Fields are those of Tokenloupe's own rollout format. */
const SUPPLIED_BY = {
  'token ids': `Save \`token_ids\` and \`mask\`, ${CAPTURE}.`,
  'a format that keeps token ids': `Save \`token_ids\` and \`mask\` beside the text log, ${CAPTURE}.`,
  'prompt ids': `Start \`token_ids\` with the prompt, ${CAPTURE}.`,
  'the prompt ids of each call': `Save each call's \`prompt_token_ids\`, ${CAPTURE}.`,
  'prompt ids with usage': `Save each call's \`prompt_token_ids\` and \`usage\`, ${CAPTURE}.`,
  'an unbroken chain of parents': "Mend the `parent` that the rollout's other finding names.",
  'a prompt without images': 'No field helps: servers count an image in `usage` in different ways.',
  'a loss mask': 'Save `mask`.',
  logprobs: 'Save `logprobs`, or send `logprobs: true`.',
  'logprob entries': 'Send `logprobs: true`, and keep the raw response.',
  'logprobs or usage': "Save `logprobs`, or each call's `usage`.",
  'trainer logprobs': 'Save `trainer_logprobs`.',
  'trainer logprobs, or alternatives with ids': 'Save `trainer_logprobs` or `top_logprobs`.',
  'expert routing': "Keep the server's `routed_experts`. Only a mixture of experts has them.",
  'a tokenizer': 'Pass `--tokenizer`, or save `model`.',
  'usage or a tokenizer': "Pass `--tokenizer`, or save each call's `usage`.",
  'a tokenizer that lists all its special tokens': "Pass the model's folder or its `tokenizer.json` as `--tokenizer`.",
  "the model's chat template": 'Pass a folder or hub id that has the template as `--tokenizer`.',
  "the id of the model's image placeholder": "Pass the vision model's own `--tokenizer`.",
  'text without special tokens': 'Save the text that was scored in `messages`.',
  'finish reasons': 'Save `finish_reason`.',
  'finish reasons and token counts': 'Save `finish_reason`, with `token_ids` or `usage`.',
  'a token limit': 'Save `max_tokens` in `sampling`.',
  'recorded sampling settings': "Save the request's fields as `sampling`.",
  "the server's defaults": 'Pass `--generation-config`.',
  'the tools that were offered': 'Save `tools`.',
  'the raw response': `${RECORD}, or log each \`request\` and \`response\`.`,
  'the raw stream': `${RECORD} with \`stream: true\`.`,
  'a raw Messages or Responses stream': `${RECORD} with \`stream: true\`. A Chat stream has no blocks.`,
  'a run that says whether it trains': 'Save `split`.',
  'groups with token ids': 'Save `group` and `token_ids`.',
  'groups of scored training rollouts': 'Save `group` and `reward`.',
  'groups with advantages': 'Save `group`, `reward` and `advantage`.',
  'advantages from a group mean': "Only an `advantage` that is measured from its group's mean `reward` can be checked.",
};

export interface NotChecked {
  /** The input that was missing. */
  lacks: string;
  rules: string[];
  rollouts: number;
}

export type Input = keyof typeof SUPPLIED_BY;

/** What is lacking is not listed where a rule failed on the data. */
export const howToSupply = (lacks: string) =>
  SUPPLIED_BY[lacks as Input] ?? 'The rule failed on this data. Please report it, with the record.';

const NAMED = 2;

/** The line that stands for the whole list. */
export function summariseNotChecked(notChecked: NotChecked[]): string {
  const rules = new Set(notChecked.flatMap((each) => each.rules)).size;
  const named = notChecked.slice(0, NAMED).map(({ lacks }) => lacks);
  const more = notChecked.length - named.length;
  const inputs = more ? `${named.join(', ')} and ${count(more, 'other input')}` : named.join(' and ');
  return `Not checked: ${rules === 1 ? '1 rule lacks' : `${integer(rules)} rules lack`} ${inputs}.`;
}
