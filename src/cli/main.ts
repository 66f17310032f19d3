#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { UsageError } from '../server/usage-error';
import { BAD_USAGE, stopOnOutputError, warn, withoutGivenSecrets, writeOut } from './terminal';

process.stdout.on('error', stopOnOutputError);

const program = new Command('tokenloupe')
  .description('Debug LLM rollouts token by token. With no command, serves the app.')
  .version(manifest.version)
  .enablePositionalOptions()
  .configureOutput({ writeOut, outputError: (message, write) => write(withoutGivenSecrets(message)) })
  .exitOverride();
const COMMANDS: Record<string, () => Promise<(program: Command) => void>> = {
  show: async () => (await import('./show')).addShow,
  search: async () => (await import('./search')).addSearch,
  stats: async () => (await import('./stats')).addStats,
  changes: async () => (await import('./changes')).addChanges,
  check: async () => (await import('./check')).addCheck,
  template: async () => (await import('./template')).addTemplate,
  index: async () => (await import('./index-run')).addIndex,
  defaults: async () => (await import('./defaults')).addDefaults,
  replay: async () => (await import('./replay')).addReplay,
  export: async () => (await import('./export')).addExport,
  logger: async () => (await import('./logger')).addLogger,
};

// Loading them all takes longer than indexing a small run, so a command that comes first is loaded alone.
const named = Object.entries(COMMANDS).find(([name]) => name === process.argv[2])?.[1];
const loading = named ? [named] : [async () => (await import('./serve')).addServe, ...Object.values(COMMANDS)];
for (const add of await Promise.all(loading.map((load) => load()))) add(program);

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : BAD_USAGE);
  warn(
    error instanceof UsageError ? error.message : `Unexpected error: ${error instanceof Error ? error.stack : error}`,
  );
  process.exit(BAD_USAGE);
});
