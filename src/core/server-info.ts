/** The answer of `GET /api/health`. */
export interface ServerInfo {
  status: 'ok';
  version: string;
  /** From `--tokenizer`; it overrides the names found in runs. */
  tokenizer?: string;
}
