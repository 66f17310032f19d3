import { useQuery } from '@tanstack/react-query';
import { useEffect } from 'react';
import { tooltipOf } from '../components/commands/table';
import { Link } from '../components/Link';
import { pageUrl } from '../data/environment';
import { traceQuery, useCurrentRun } from '../data/runs';
import { usePage, useParam, useTraceId } from '../data/url';
import { LiveLink } from '../features/runs/Recordings';
import { explained } from '../ui/terms';
import { PAGES, usePageUrls } from './pages';
import { ViewControls } from './ViewControls';

function useCrumbs(): string[] {
  const page = usePage();
  const traceId = useTraceId();
  const run = useCurrentRun();
  const trace = useQuery({ ...traceQuery(useParam('run'), traceId ?? ''), enabled: false }).data?.trace;
  if (!traceId) return page === 'runs' && run ? [run.name] : [];
  const { step, task } = trace?.episode ?? {};
  return [run?.name, step !== undefined && `step ${step}`, task, traceId].filter((crumb) => typeof crumb === 'string');
}

export function TopBar() {
  const page = usePage();
  const traceId = useTraceId();
  const lastUrl = usePageUrls();
  const crumbs = useCrumbs();
  const title = [...crumbs.toReversed(), 'Tokenloupe'].join(' · ');
  useEffect(() => {
    document.title = title;
  }, [title]);
  return (
    <header className="top-bar">
      <h1 className="row">
        <img src={pageUrl('icon.svg')} alt="" width={18} height={18} />
        Tokenloupe
      </h1>
      <nav className="tabs" aria-label="Pages">
        {PAGES.map(({ label, page: own, command, term }) => (
          <Link
            key={own}
            className="tab"
            to={lastUrl(own)}
            {...explained(term, tooltipOf(command))}
            aria-current={page === own ? 'page' : undefined}
          >
            {label}
          </Link>
        ))}
      </nav>
      <span className="crumbs grow clip small muted">{crumbs.join('  ›  ')}</span>
      <LiveLink />
      <ViewControls navigator={page !== 'runs'} details={traceId !== undefined} help />
    </header>
  );
}
