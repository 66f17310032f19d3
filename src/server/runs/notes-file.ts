import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { NoteStore } from '../../core/runs/notes';
import { changeFile } from '../folders';
import { errorCode, explainFileError } from '../usage-error';

export const notesFileOf = (dataFolder: string, runId: string) =>
  join(dataFolder, 'notes', `${encodeURIComponent(runId)}.json`);

export function fileNotes(path: string): NoteStore {
  const read = () =>
    readFile(path, 'utf8').catch((error: unknown) => {
      if (errorCode(error) === 'ENOENT') return undefined;
      throw new Error(`The notes in ${path} could not be read: ${explainFileError(error)}.`);
    });
  return {
    name: path,
    read,
    async change(edit) {
      // Notes quote recordings, which only their owner can read.
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await changeFile(path, async () => edit(await read()));
    },
  };
}
