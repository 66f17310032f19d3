import { fromUtf8 } from '../support/bytes';

export const isContinuation = (byte: number | undefined) => byte !== undefined && (byte & 0xc0) === 0x80;

function lengthAnnouncedBy(lead: number): number {
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  return lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

/** How many bytes at the end start a character without finishing it. */
export function unfinishedLength(bytes: Uint8Array): number {
  let lead = bytes.length - 1;
  while (lead > bytes.length - 4 && isContinuation(bytes[lead])) lead--;
  return lengthAnnouncedBy(bytes[lead] ?? 0) > bytes.length - lead ? bytes.length - lead : 0;
}

export const endsMidCharacter = (bytes: Uint8Array) => unfinishedLength(bytes) > 0;

/** The length of the valid character at `start`, or 0. */
function characterLength(bytes: Uint8Array, start: number): number {
  const lead = bytes[start] ?? 0;
  const length = lengthAnnouncedBy(lead);
  for (let i = 1; i < length; i++) if (!isContinuation(bytes[start + i])) return 0;
  const second = bytes[start + 1] ?? 0;
  const overlong = (lead === 0xe0 && second < 0xa0) || (lead === 0xf0 && second < 0x90);
  const outOfRange = (lead === 0xed && second > 0x9f) || (lead === 0xf4 && second > 0x8f);
  return overlong || outOfRange ? 0 : length;
}

/** Text where the bytes are valid UTF-8, and the bytes themselves where they are not. */
export function splitValid(bytes: Uint8Array): (string | Uint8Array)[] {
  const parts: (string | Uint8Array)[] = [];
  let start = 0;
  while (start < bytes.length) {
    const valid = characterLength(bytes, start) > 0;
    let end = start;
    while (end < bytes.length) {
      const length = characterLength(bytes, end);
      if (length > 0 !== valid) break;
      end += length || 1;
    }
    parts.push(valid ? fromUtf8(bytes.subarray(start, end)) : bytes.subarray(start, end));
    start = end;
  }
  return parts;
}
