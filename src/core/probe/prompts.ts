import { at } from '../support/lists';

/** Each leaves the model many plausible next tokens, since a confident token says little about the sampler. */
const PROMPTS = [
  'List random words.',
  'Continue this dream, with no preamble: Last night I',
  'Invent names for forty imaginary towns. Give only the names.',
  'Write a surreal poem about anything. Start at once.',
  'Give a long list of unrelated nouns, separated by spaces.',
  'Begin a strange story in the middle of a sentence.',
  'Make up odd titles for books that do not exist.',
  'Write whatever comes to mind, changing the subject every few words.',
];

export const promptOf = (turn: number) => at(PROMPTS, turn % PROMPTS.length);
