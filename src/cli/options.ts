import { fileURLToPath } from 'node:url';
import { type Command, InvalidArgumentError } from 'commander';
import { isObject, type JsonObject, tryParseJson } from '../core/support/json';
import type { Workspace } from '../server/start';

export interface CommonOptions {
  tokenizer?: string;
  config?: string;
  dataDir?: string;
  messagesKey?: string;
}

export function withCommonOptions(command: Command): Command {
  // Every other command opens runs.
  if (command.name() !== 'defaults')
    command.option('--messages-key <key>', "the key that holds a chat log's messages, where several do");
  return command
    .option(
      '--tokenizer <path|hub-id>',
      'a tokenizer.json, tekken.json or tiktoken.model, its folder, or a Hugging Face id',
    )
    .option('--config <file>', 'settings file (default: ./tokenloupe.json, if there is one)')
    .option('--data-dir <dir>', 'where to keep data and caches (default: the XDG folders)');
}

export function workspaceOf({ dataDir }: CommonOptions): Workspace {
  return { dataDir, env: process.env, webRoot: fileURLToPath(new URL('../web', import.meta.url)) };
}

export const collect = (value: string, earlier: string[] = []) => [...earlier, value];

export const numberFrom = (low: number, high: number) => (text: string) => {
  if (!/^\d+$/.test(text) || Number(text) < low || Number(text) > high)
    throw new InvalidArgumentError(`Give a whole number from ${low} to ${high}.`);
  return Number(text);
};

export function parseObject(text: string): JsonObject {
  const value = tryParseJson(text);
  if (!isObject(value)) throw new InvalidArgumentError('Give a JSON object, such as \'{"temperature": 0}\'.');
  return value;
}
