/** One message of `/api/live`: everything that changed since the last, so that one connection serves the whole page. */
export interface LiveUpdate {
  /** Traces of the current recording that have new calls or tokens. */
  changed: string[];
  inFlight: number;
  /** Why calls are not being recorded. */
  problem?: string;
}
