/** The answer of `GET /api/health`. */
export interface ServerInfo {
  status: 'ok';
  version: string;
  /** From `--tokenizer`; it overrides the names found in runs. */
  tokenizer?: string;
  /** Set once an exchange could not be recorded. */
  recordingProblem?: string;
}
