/** Apart from the exporters, so that a page can offer the formats without loading their code. */
export const EXPORT_FORMATS = {
  verifiers: {
    label: 'verifiers JSONL',
    about: 'A line for each episode, with its messages, tokens and rewards.',
    ending: '.jsonl',
    mediaType: 'application/jsonl',
  },
  samples: {
    label: 'Training samples',
    about:
      'A line of ids, mask and logprobs for each trained branch. A shared node is trained once. Evaluation rollouts are left out.',
    ending: '.samples.jsonl',
    mediaType: 'application/jsonl',
  },
  csv: {
    label: 'CSV',
    about: 'A row for each rollout, with its reward, counts and metrics.',
    ending: '.csv',
    mediaType: 'text/csv; charset=utf-8',
  },
  parquet: {
    label: 'Parquet',
    about: 'A row for each token, for DuckDB, Spark, Ray or ClickHouse.',
    ending: '.parquet',
    mediaType: 'application/vnd.apache.parquet',
  },
  html: {
    label: 'HTML page',
    about: 'One file to send, which opens offline in this viewer with its findings, labels and notes.',
    ending: '.html',
    mediaType: 'text/html; charset=utf-8',
  },
};

/** The start of every HTML export, relative to the built page. Not named `.html`, since hosts add scripts to those. */
export const HTML_VIEWER = 'export-viewer.txt';

export type ExportFormat = keyof typeof EXPORT_FORMATS;

export const EXPORT_FORMAT_IDS = Object.keys(EXPORT_FORMATS) as ExportFormat[];

/** Plain ASCII, which is safe in a header and on every file system. */
export function exportFileName(runName: string, format: ExportFormat): string {
  const stem = runName.replace(/(\.(jsonl?|gz|zst|eval|sse))+$/, '').replace(/[^\w-]+/g, '-');
  return `${stem.replace(/^-|-$/g, '').slice(0, 80) || 'run'}-export${EXPORT_FORMATS[format].ending}`;
}
