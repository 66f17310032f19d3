/** The words that the page explains. Each is a row of `docs/glossary.md`, and a test keeps the two the same. */
export const TERMS = {
  Run: 'A file or folder of rollouts, opened as one table.',
  Outcome: "A rollout's last error, or else why it stopped, with any errors and warnings found in it.",
  'Zero advantage': 'The share of groups whose rewards are all the same, so that no rollout in them is favoured.',
  Changes: 'The words, tools and figures that rise or fall over training, and those that go with higher reward.',
  Trace: "One rollout's messages and tokens, as a tree.",
  Branch: 'A path from the first message of a trace to a last one: one sequence as the model saw it.',
  Fork: 'Where a prompt stops repeating the tokens before it, so that the rollout splits into two sequences.',
  'Likely cause': 'The trace does not record why it forks. This is the cause that fits the evidence.',
  Position: "A token's number along its branch, from 0.",
  Address: 'Names a token on every branch: its node (one message) and its number within that node, from 0.',
  Raw: 'The record as it is stored in the file.',
  Sampled: 'Tokens that the model generated, as against those of prompts and tool results.',
  Trained: 'A sampled token that counts in the loss on this branch.',
  'Trained elsewhere': 'A sampled token that several branches share. It counts in the loss once, on the first of them.',
  Masked: 'A token that is left out of the loss, such as one of a prompt or a tool result.',
  Kind: "Whether a token is a message's own content, or was added by the chat template.",
  Derived: "Worked out from the server's chat template and the messages, because the reply did not report it.",
  Alternatives: 'The likeliest tokens at this position, with the logprobs that the server gave them.',
  'Sampling mask': 'The token ids that could still be drawn at this position after top-p, top-k and min-p.',
  'Weight version': "The version of the model's weights that sampled this token.",
  'Recomputed logprob':
    'The logprob that a server gives a recorded token when it reads the same ids again, without sampling.',
  Mismatch: "The difference between the trainer's logprobs and the sampler's for the same tokens.",
  'Importance ratio': "The trainer's probability of a token divided by the sampler's.",
  'Mismatch KL':
    "exp(d) − 1 − d, where d is the trainer's logprob minus the sampler's. Several tokens give their mean.",
  Engine: 'A kind of inference server, such as vLLM.',
  Protocol: 'The API that a call uses: Chat Completions, Messages, Responses, or a route that takes token ids.',
  Call: 'One request to a model, with its response.',
  Wire: 'A call as it was sent and received: headers, bytes and the time of each streamed frame.',
  Turn: "A call's prompt and one of its replies.",
  'Branch here': 'Keeps the reply up to this token, puts another in its place, and has a server continue.',
  'Re-send': 'Sends the recorded call again, and shows where the new reply first differs.',
  'Get logprobs': 'Has a server recompute the logprobs of the recorded ids, without sampling.',
  'Compare servers': 'Sends one conversation to several servers or settings, and shows where their sampling differs.',
  'Effective values':
    "The sampling values that a server ends up using, once its own and the model's defaults are applied.",
  'Prefix tree': 'The samples, merged for as long as they begin with the same tokens.',
  Finding: 'A sign of a known fault, such as a wrong loss mask, with where it is and how to fix it.',
  Playground: 'Writes one request by hand, sends it to a server, and shows the reply token by token.',
  Template: 'Tests a chat template for faults that break multi-turn training, such as rewriting earlier turns.',
};

export type TermName = keyof typeof TERMS;

/** Props by which `TermHint` explains a control. Its `title` joins the hint, since two tooltips would overlap. */
export const explained = (term: TermName | undefined, title?: string) =>
  term ? { 'data-term': term, 'data-title': title } : { title };
