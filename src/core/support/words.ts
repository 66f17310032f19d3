import { once } from './once';

/** Made on first use, since loading the locale takes 20 ms of every command and thread. */
const numberFormat = once(() => new Intl.NumberFormat('en-US'));
const collator = once(() => new Intl.Collator('en', { numeric: true }));

/** Orders `step 9` before `step 10`. */
export const naturally = (a: string, b: string) => collator().compare(a, b);

export const ABSENT = '—';

export const integer = (value: number) =>
  Number.isSafeInteger(value) ? String(value).replace(/\B(?=(\d{3})+$)/g, ',') : numberFormat().format(value);

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${integer(amount)} ${amount === 1 ? noun : plural}`;
}

/** Fixed decimals and a true minus. A value that is not zero never prints as zero. */
export function decimal(value: number | null | undefined, places = 4): string {
  if (value == null || Number.isNaN(value)) return ABSENT;
  const size = Math.abs(value);
  const vanishes = size > 0 && size < 0.5 * 10 ** -places;
  const digits = size === Infinity ? '∞' : vanishes ? size.toExponential(1) : size.toFixed(places);
  return `${value < 0 ? '-' : ''}${digits}`.replaceAll('-', '−');
}

export function signed(value: number | null | undefined, places = 4): string {
  return `${value != null && value > 0 ? '+' : ''}${decimal(value, places)}`;
}

export function duration(seconds: number | undefined): string {
  if (seconds === undefined) return ABSENT;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(2)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export function byteSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  if (bytes < 1e6) return `${(bytes / 1e3).toFixed(0)} kB`;
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(2)} GB`;
}

export function ellipsis(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length).replace(/[\ud800-\udbff]$/, '')}…`;
}

export const errorText = (error: unknown) => (error instanceof Error ? error.message : String(error));
