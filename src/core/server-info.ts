import type { CheckSettings } from './checks/settings';

/** The answer of `GET /api/health`. */
export interface ServerInfo {
  status: 'ok';
  version: string;
  /** From `--tokenizer`; it overrides the names found in runs. */
  tokenizer?: string;
  /** From the config. */
  checks: CheckSettings;
  /** Set once an exchange could not be recorded. */
  recordingProblem?: string;
}
