import type { RunInfo } from '../../../core/runs/run-source';

export interface RunViewProps {
  run: RunInfo;
  /** The run it is compared with. */
  other: RunInfo | undefined;
  filter: string;
  /** How many rollouts pass the filter, once that is known. */
  matching: number | undefined;
}
