import { useQuery } from '@tanstack/react-query';
import { urlOf } from '../../../core/links/url-schema';
import { PLANTED_EXAMPLE } from '../../../core/runs/examples';
import type { RunInfo } from '../../../core/runs/run-source';
import { byteSize } from '../../../core/support/words';
import { runsQuery } from '../../data/runs';
import { navigate } from '../../data/url';
import { Select } from '../../ui/controls';
import { Link } from '../Link';

/** The run's name, which becomes a switch once several are open. */
export function RunName({ run }: { run: RunInfo }) {
  const runs = useQuery(runsQuery).data ?? [];
  return (
    <>
      {runs.length > 1 ? (
        <Select
          aria-label="Run"
          value={run.id}
          options={runs.map(({ id, name, recording }) => [id, recording ? `Recording ${name}` : name] as const)}
          onChange={(id) => navigate(urlOf('runs', { run: id }))}
        />
      ) : (
        <strong className="clip">{run.name}</strong>
      )}
      {run.recording?.live && <span className="tag">live</span>}
      {run.example && (
        <span className="tag" title={run.example.about}>
          {run.example.label}
        </span>
      )}
    </>
  );
}

export function IndexProgress({ run: { indexed, bytesRead, bytesTotal } }: { run: RunInfo }) {
  if (indexed) return null;
  return (
    <span className="row small muted loading" role="status">
      <progress aria-label="Reading the run" value={bytesRead} max={bytesTotal} />
      <span className="clip">
        {byteSize(bytesRead)} of {byteSize(bytesTotal)}
      </span>
    </span>
  );
}

/** Leads a newcomer from any other example to the one that shows the checks at work. */
export function PlantedFaultsLink({ run, className }: { run: RunInfo; className?: string }) {
  if (!run.example || run.id === PLANTED_EXAMPLE) return null;
  return (
    <Link className={className} to={urlOf('runs', { run: PLANTED_EXAMPLE, show: 'findings' })}>
      See the checks find planted faults
    </Link>
  );
}
