#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { errorCode, UsageError } from '../server/usage-error';
import { addDefaults } from './defaults';
import { addExport } from './export';
import { addIndex } from './index-run';
import { addReplay } from './replay';
import { addServe } from './serve';
import { addShow } from './show';
import { warn } from './terminal';

const BAD_USAGE = 2;

// A reader such as `head` may close the pipe once it has enough.
process.stdout.on('error', (error) => process.exit(errorCode(error) === 'EPIPE' ? 0 : BAD_USAGE));

const program = new Command('tokenloupe')
  .description('Debug LLM rollouts token by token. With no command, serves the app.')
  .version(manifest.version)
  .enablePositionalOptions()
  .exitOverride();
addServe(program);
addShow(program);
addDefaults(program);
addReplay(program);
addIndex(program);
addExport(program);

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : BAD_USAGE);
  warn(
    error instanceof UsageError ? error.message : `Unexpected error: ${error instanceof Error ? error.stack : error}`,
  );
  process.exit(BAD_USAGE);
});
