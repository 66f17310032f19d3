import type { Rule } from '../../rule';
import { toolArgumentsInvalid } from './tool-arguments-invalid';
import { toolCallIdChanged } from './tool-call-id-changed';
import { toolCallUnparsed } from './tool-call-unparsed';
import { toolNameUnknown } from './tool-name-unknown';
import { toolsPromptMismatch } from './tools-prompt-mismatch';

/** What went wrong in the prompt comes before what the model made of it. */
export const TOOL_RULES: Rule[] = [
  toolsPromptMismatch,
  toolCallIdChanged,
  toolCallUnparsed,
  toolNameUnknown,
  toolArgumentsInvalid,
];
