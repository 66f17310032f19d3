import type { RunLayout } from '../layouts';

const STEP = String.raw`(eval_)?(\d+)(?:_\d+)?`;
const BINARY = new RegExp(
  String.raw`(?:^|/)(?:rollout_data/|train_data/|dashboard_columns/rollout_)${STEP}\.(?:pt|parquet)$`,
);
const RECORD_ID = new RegExp(
  String.raw`^(.*/)?(?:rollout_data/|train_data/|trajectory/|dashboard_columns/rollout_)${STEP}:line-\d+$`,
);

const labelsOf = (evaluation: string | undefined, step: string) =>
  ({ step: Number(step), split: evaluation ? 'eval' : 'train' }) as const;

/** What slime and Miles write under `--dump-details`. */
export const slimeLayout: RunLayout = {
  rollouts: new RegExp(String.raw`${BINARY.source}|(?:^|/)trajectory/${STEP}\.jsonl$`),
  root: /[^/]+\/[^/]+$/,
  readLast: /(^|\/)(train_data\/.*\.pt|trajectory\/.*\.jsonl|dashboard_columns\/.*\.parquet)$/,
  describe(path) {
    const [, evaluation, step] = BINARY.exec(path) ?? /(eval_)(\d+)\.pt$/.exec(path) ?? [];
    return step === undefined ? {} : labelsOf(evaluation, step);
  },
};

/** For a record in such a folder: its step, and the id that its sample has in each file of that step. */
export function placeOf(fallbackId: string, index: number | undefined) {
  const [, folder = '', evaluation = '', step] = RECORD_ID.exec(fallbackId) ?? [];
  if (step === undefined || index === undefined) return undefined;
  return { id: `${folder}${evaluation}${step}:sample-${index}`, ...labelsOf(evaluation, step) };
}
