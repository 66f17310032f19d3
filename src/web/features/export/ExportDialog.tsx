import { skipToken, useMutation, useQuery } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import { EXPORT_FORMAT_IDS, EXPORT_FORMATS, type ExportFormat } from '../../../core/export/formats';
import { describeExport, type ExportReport } from '../../../core/export/report';
import type { RunInfo } from '../../../core/runs/run-source';
import { tokenizerNameOf } from '../../../core/runs/tokenizer-name';
import { count, integer } from '../../../core/support/words';
import type { SlotProps } from '../../components/slots';
import { readTrace } from '../../data/reader';
import { isInWorker, sourceOf } from '../../data/run-sources';
import { tokenizerOfExample, useTokenizer } from '../../data/tokenizers';
import { Button, Radio } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/feedback';
import { CodeBlock } from '../../ui/layout';
import { downloadFromServer, exportInBrowser } from './run-export';

export default function ExportDialog({ run, filter, matching, onClose }: SlotProps['ExportDialog']) {
  const [format, setFormat] = useState<ExportFormat>('verifiers');
  const [report, setReport] = useState<ExportReport>();
  const inBrowser = isInWorker(run.id);
  const { tokenizer, isLoading } = useExportTokenizer(run, filter, inBrowser);
  const stopping = useRef<AbortController>(undefined);
  useEffect(() => () => stopping.current?.abort(), []);
  const job = useMutation({
    networkMode: 'always',
    mutationFn() {
      setReport(undefined);
      stopping.current = new AbortController();
      const start = inBrowser ? exportInBrowser : downloadFromServer;
      return start(run, { format, filter, tokenizer }, setReport, stopping.current.signal);
    },
  });
  const choose = (id: ExportFormat) => {
    setFormat(id);
    setReport(undefined);
    job.reset();
  };

  return (
    <Dialog title="Export" onClose={onClose}>
      <p>
        {filter ? `${integer(matching)} of ${count(run.rollouts, 'rollout')}, by ` : count(matching, 'rollout')}
        {filter && <code>{filter}</code>}
      </p>
      {!run.indexed && <Notice tone="info">The run is still being read. Only the rollouts found so far count.</Notice>}
      <div className="stack" role="radiogroup" aria-label="Format">
        {EXPORT_FORMAT_IDS.map((id) => (
          <div key={id}>
            <Radio name="format" checked={id === format} disabled={job.isPending} onChange={() => choose(id)}>
              {EXPORT_FORMATS[id].label}
            </Radio>
            <p className="small muted check-about">{EXPORT_FORMATS[id].about}</p>
          </div>
        ))}
      </div>
      {job.error && <Notice tone="error">{job.error.message}</Notice>}
      {job.isSuccess && report && (
        <Notice tone={report.remarkCount ? 'warning' : 'info'}>{describeExport(report)}</Notice>
      )}
      <div className="row">
        <Button look="primary" disabled={!matching || job.isPending || isLoading} onClick={() => job.mutate()}>
          Export
        </Button>
        <Button onClick={onClose}>{job.isPending && inBrowser ? 'Cancel' : 'Close'}</Button>
        {isLoading && <span className="small muted">Loading the tokenizer…</span>}
        {job.isPending && <progress aria-label="Exporting" value={report?.read} max={report?.selected} />}
        {job.isPending && report && (
          <span className="small muted">
            {integer(report.read)} of {count(report.selected, 'rollout')}
          </span>
        )}
      </div>
      {!job.isPending && report && <Remarks report={report} />}
    </Dialog>
  );
}

function Remarks({ report: { remarks, remarkCount } }: { report: ExportReport }) {
  if (!remarkCount) return null;
  const more = remarkCount - remarks.length;
  return (
    <details open={remarkCount <= 5}>
      <summary>{count(remarkCount, 'note')}</summary>
      <CodeBlock>{[...remarks, ...(more ? [`… and ${integer(more)} more`] : [])].join('\n')}</CodeBlock>
    </details>
  );
}

/** The tokenizer that the page would show the first selected rollout with. */
function useExportTokenizer(run: RunInfo, filter: string, isNeeded: boolean) {
  const findName = async () => {
    const source = sourceOf(run.id);
    const [id = ''] = await source.matching(filter);
    const record = await source.record(id);
    return (record && tokenizerNameOf(await readTrace(record, id), run.settings)) ?? '';
  };
  const name = useQuery({ queryKey: ['export tokenizer', run.id, filter], queryFn: isNeeded ? findName : skipToken });
  const { wanted, status, vocabulary } = useTokenizer(
    name.data || undefined,
    isNeeded && run.example ? tokenizerOfExample(run.example) : undefined,
    run.id,
  );
  return {
    tokenizer: isNeeded && vocabulary ? { wanted, table: vocabulary.table } : undefined,
    isLoading: isNeeded && (name.isLoading || status?.state === 'loading'),
  };
}
