import { useMutation } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import { writeInterval } from '../../../core/defaults/effective';
import { probeBudget } from '../../../core/probe';
import type { ProbeProgress, ProbeResult } from '../../../core/probe/result';
import { chat } from '../../../core/protocols';
import { STAGES } from '../../../core/sampling/sampler';
import { count } from '../../../core/support/words';
import { api, jsonLines } from '../../data/api';
import { Button } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/feedback';
import { type ColumnView, probeKey } from './column-view';
import { refreshValues } from './columns';
import { changeComparison } from './edits';

const LOGPROB_WORDS: Record<ProbeResult['logprobs'], string> = {
  raw: 'Raw: taken before temperature and truncation.',
  scaled: 'Taken after temperature, but before truncation.',
  processed: 'Taken after temperature and truncation.',
  absent: 'This route gives none.',
  unknown: 'What they mean could not be told.',
};

export function ProbeDialog({
  view: { column, question, letter, name, engine, effective, probe },
  onClose,
}: {
  view: ColumnView;
  onClose(): void;
}) {
  const budget = probeBudget(engine.id, effective?.route ?? chat.id);
  const [progress, setProgress] = useState<ProbeProgress>();
  const stopping = useRef<AbortController>(null);
  useEffect(() => () => stopping.current?.abort(), []);
  const run = useMutation({
    async mutationFn() {
      stopping.current = new AbortController();
      setProgress(undefined);
      if (!column.upstream || !question) return;
      // The probe is set beside what the server reports, so both must come from the same launch.
      refreshValues(column.upstream);
      const lines = api.upstreams[':name'].measure.$post(
        { param: { name: column.upstream }, json: question },
        { init: { signal: stopping.current.signal } },
      );
      for await (const line of jsonLines(lines)) {
        if ('step' in line) setProgress(line);
        else
          changeComparison(({ probes }) => ({
            probes: { ...probes, [column.id]: { key: probeKey(column), result: line, time: Date.now() / 1000 } },
          }));
      }
    },
  });
  return (
    <Dialog title={`Probe ${letter}: ${name}`} width={720} onClose={onClose}>
      <p>
        Measures what this server uses for fields that a request leaves unset, from its replies alone. It sends at most{' '}
        <strong>{count(budget.requests, 'request')}</strong>, for at most{' '}
        <strong>{count(budget.tokens, 'generated token')}</strong>. They skip the proxy's defaults and are recorded
        apart from your rollouts.
      </p>
      <div className="row">
        {run.isPending ? (
          <Button once onClick={() => stopping.current?.abort()}>
            Cancel
          </Button>
        ) : (
          <Button look="primary" onClick={() => run.mutate()}>
            {probe ? 'Probe again' : 'Start'}
          </Button>
        )}
        {run.isPending && <progress aria-label="Probing" value={progress?.requests ?? 0} max={budget.requests} />}
        <span className="small muted" role="status">
          {run.isPending
            ? `${progress?.step ?? 'Starting'}: ${count(progress?.requests ?? 0, 'request')}`
            : run.error && stopping.current?.signal.aborted
              ? 'Cancelled.'
              : probe && `It took ${count(probe.spent.requests, 'request')} and ${count(probe.spent.tokens, 'token')}.`}
        </span>
      </div>
      {run.error && !stopping.current?.signal.aborted && <Notice tone="error">{run.error.message}</Notice>}
      {probe && !run.isPending && (
        <table className="table probed" aria-label="Measured values">
          <tbody>
            <tr>
              <th scope="row">logprobs</th>
              <td>{probe.logprobs}</td>
              <td className="muted">{LOGPROB_WORDS[probe.logprobs]}</td>
            </tr>
            {STAGES.map((stage) => (
              <tr key={stage}>
                <th scope="row">{stage}</th>
                <td>{writeInterval(probe.fields[stage])}</td>
                <td className="muted">{probe.fields[stage].method}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Dialog>
  );
}
