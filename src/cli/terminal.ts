import { once } from 'node:events';
import { fstatSync, writeFileSync } from 'node:fs';
import { codePointName } from '../core/text/glyphs';
import { isRemote, withoutSecrets } from '../server/remote/address';
import { errorCode, explainFileError } from '../server/usage-error';

export const BAD_USAGE = 2;

// Trace text is untrusted: escape sequences and direction overrides must not reach the terminal.
const UNSAFE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;

export const printable = (text: string) => text.replace(UNSAFE, (character) => `<${codePointName(character)}>`);

/** Any message may quote an argument, and an address among them may be signed. */
const addresses = process.argv.map((word) => word.replace(/^--[\w-]+=/, '')).filter(isRemote);

export const withoutGivenSecrets = (message: string) =>
  addresses.reduce((text, address) => text.replaceAll(address, () => withoutSecrets(address)), message);

export function warn(message: string): void {
  process.stderr.write(`${printable(withoutGivenSecrets(message))}\n`);
}

export function stopOnOutputError(error: unknown): never {
  // A reader such as `head` may close the pipe once it has enough.
  if (errorCode(error) === 'EPIPE') process.exit(0);
  showProgress('');
  warn(`The output is incomplete: ${explainFileError(error)}.`);
  process.exit(BAD_USAGE);
}

const stdout = fstatSync(1);
const isFileOrDevice = stdout.isFile() || (stdout.isCharacterDevice() && !process.stdout.isTTY);

export async function writeOut(chunk: string | Uint8Array): Promise<void> {
  if (!isFileOrDevice) {
    if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
    return;
  }
  // On a file, `process.stdout` drops without a word the part of a chunk that no longer fits.
  try {
    writeFileSync(1, chunk);
  } catch (error) {
    stopOnOutputError(error);
  }
}

const writeLine = (line: string) => writeOut(`${line}\n`);

export const print = (text: string) => writeLine(printable(text));

/** The same characters are escaped here, in a way that parses back to the original. */
export function printJson(value: unknown): Promise<void> {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return writeLine(JSON.stringify(value).replace(UNSAFE, escaped));
}

/** Rewrites one line of a terminal, and is silent anywhere else. An empty text clears it. */
export function showProgress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r${printable(text)}\x1b[K`);
}

export function columns(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
