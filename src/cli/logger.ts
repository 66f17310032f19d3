import { readFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { print } from './terminal';

// The source and the bundle are both two folders below the package's root.
const LOGGER = new URL('../../python/tokenloupe_logger.py', import.meta.url);

export function addLogger(program: Command): void {
  program
    .command('logger')
    .description('print a Python file that logs rollouts from TRL or any other trainer')
    .addHelpText('after', '\nSave it beside your training script: tokenloupe logger > tokenloupe_logger.py')
    .action(async () => print((await readFile(LOGGER, 'utf8')).trimEnd()));
}
