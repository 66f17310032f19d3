import { once } from 'node:events';
import { codePointName } from '../core/text/glyphs';

// Trace text is untrusted: escape sequences and direction overrides must not reach the terminal.
const UNSAFE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;

export const printable = (text: string) => text.replace(UNSAFE, (character) => `<${codePointName(character)}>`);

export function warn(message: string): void {
  process.stderr.write(`${printable(message)}\n`);
}

async function write(line: string): Promise<void> {
  if (!process.stdout.write(`${line}\n`)) await once(process.stdout, 'drain');
}

export const print = (text: string) => write(printable(text));

/** The same characters are escaped here, in a way that parses back to the original. */
export function printJson(value: unknown): Promise<void> {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return write(JSON.stringify(value).replace(UNSAFE, escaped));
}

/** Rewrites one line of a terminal, and is silent anywhere else. An empty text clears it. */
export function showProgress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r${printable(text)}\x1b[K`);
}

export function columns(rows: string[][]): string[] {
  const widthOf = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widthOf(column)))
      .join('  ')
      .trimEnd(),
  );
}
