import { errorText } from '../core/support/words';

/** Something the user can put right. It is printed without a stack, and the command exits with 2. */
export class UsageError extends Error {
  override name = 'UsageError';
}

const FILE_CAUSES: Record<string, string> = {
  ENOENT: 'no such file or folder',
  ENOTDIR: 'no such file or folder',
  EACCES: 'permission denied',
  EISDIR: 'this is a folder, not a file',
  ENOSPC: 'the disk is full',
  EFBIG: 'the file has reached the size limit',
  EDQUOT: 'the disk quota is used up',
  EROFS: 'the file system is read-only',
};

export const errorCode = (error: unknown) => (error as NodeJS.ErrnoException | undefined)?.code;

export function explainFileError(error: unknown): string {
  return FILE_CAUSES[errorCode(error) ?? ''] ?? errorText(error);
}
