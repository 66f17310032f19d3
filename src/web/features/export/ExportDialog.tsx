import { useMutation } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import { EXPORT_FORMAT_IDS, EXPORT_FORMATS, type ExportFormat } from '../../../core/export/formats';
import { describeExport, type ExportReport } from '../../../core/export/report';
import { selectionParams } from '../../../core/links/url-schema';
import { count, integer } from '../../../core/support/words';
import type { SlotProps } from '../../components/slots';
import { isInWorker } from '../../data/run-sources';
import { currentUrl } from '../../data/url';
import { Button, Radio } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/feedback';
import { CodeBlock } from '../../ui/layout';
import { downloadFromServer, exportInBrowser } from './run-export';

/** Not the run, filter or search, which the file does not have. */
function shownNow() {
  const { params } = currentUrl();
  return { ...selectionParams(params), call: undefined, frame: undefined, view: params.view, colour: params.colour };
}

export default function ExportDialog({ run, onClose, ...chosen }: SlotProps['ExportDialog']) {
  const one = 'traceId' in chosen ? chosen : undefined;
  const { filter, matching } = 'filter' in chosen ? chosen : { filter: '', matching: 1 };
  const [format, setFormat] = useState<ExportFormat>(one ? 'html' : 'verifiers');
  const [report, setReport] = useState<ExportReport>();
  // A page shows the tokens as this page does, and the server does not know the tokenizer chosen here.
  const inBrowser = isInWorker(run.id) || format === 'html';
  const stopping = useRef<AbortController>(undefined);
  useEffect(() => () => stopping.current?.abort(), []);
  const job = useMutation({
    networkMode: 'always',
    mutationFn() {
      setReport(undefined);
      stopping.current = new AbortController();
      const start = inBrowser ? exportInBrowser : downloadFromServer;
      const only = one && { traceId: one.traceId, opening: shownNow() };
      return start(run, { format, filter, only, vocabulary: one?.vocabulary }, setReport, stopping.current.signal);
    },
  });
  const choose = (id: ExportFormat) => {
    setFormat(id);
    setReport(undefined);
    job.reset();
  };

  return (
    <Dialog title={one ? 'Export this rollout' : 'Export'} onClose={onClose}>
      {one ? (
        <p>{EXPORT_FORMATS.html.about} It opens on the view and the tokens that you have selected.</p>
      ) : (
        <>
          <p>
            {filter ? `${integer(matching)} of ${count(run.rollouts, 'rollout')}, by ` : count(matching, 'rollout')}
            {filter && <code>{filter}</code>}
          </p>
          {!run.indexed && (
            <Notice tone="info">The run is still being read. Only the rollouts found so far count.</Notice>
          )}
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
        </>
      )}
      {format === 'html' && (
        <p className="small muted">
          Keys, headers, server addresses and local paths are left out. Messages, tools, tokens and notes go as they
          are, with whatever they hold.
        </p>
      )}
      {format === 'html' && run.unmeasured > 0 && (
        <Notice tone="info">The run is still being checked, so findings about groups and steps may be missing.</Notice>
      )}
      {job.error && <Notice tone="error">{job.error.message}</Notice>}
      {job.isSuccess && report && (
        <Notice tone={report.remarkCount ? 'warning' : 'info'}>{describeExport(report)}</Notice>
      )}
      <div className="row">
        <Button look="primary" disabled={!matching || job.isPending} onClick={() => job.mutate()}>
          Export
        </Button>
        <Button onClick={onClose}>{job.isPending && inBrowser ? 'Cancel' : 'Close'}</Button>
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
      <summary>{count(remarkCount, 'remark')}</summary>
      <CodeBlock>{[...remarks, ...(more ? [`… and ${integer(more)} more`] : [])].join('\n')}</CodeBlock>
    </details>
  );
}
