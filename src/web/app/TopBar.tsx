import { useQuery } from '@tanstack/react-query';
import { Keyboard, Moon, PanelLeft, PanelRight, Search, Sun } from 'lucide-react';
import { useEffect } from 'react';
import { CommandButton } from '../components/commands/CommandButton';
import { runCommand } from '../components/commands/handlers';
import { COMMANDS, keyLabel, tooltipOf } from '../components/commands/table';
import { Link } from '../components/Link';
import { pageUrl } from '../data/environment';
import { traceQuery, useCurrentRun } from '../data/runs';
import { usePage, useParam, useTraceId } from '../data/url';
import { LiveLink } from '../features/runs/Recordings';
import { Button, IconButton } from '../ui/controls';
import { Menu } from '../ui/Menu';
import { useTheme } from '../ui/theme';
import { PAGES, usePageUrls } from './pages';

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
  const { dark, choice } = useTheme();
  const title = [...crumbs.toReversed(), 'Tokenloupe'].join(' · ');
  useEffect(() => {
    document.title = title;
  }, [title]);
  const themes = (['light', 'dark', 'system'] as const).map((theme) => ({
    label: COMMANDS[`${theme}Theme`].title,
    hint: theme === choice && '✓',
    run: () => runCommand(`${theme}Theme`),
  }));
  return (
    <header className="top-bar">
      <h1 className="row">
        <img src={pageUrl('icon.svg')} alt="" width={18} height={18} />
        Tokenloupe
      </h1>
      <nav className="tabs" aria-label="Pages">
        {PAGES.map(({ label, page: own, command }) => (
          <Link
            key={own}
            className="tab"
            to={lastUrl(own)}
            title={tooltipOf(command)}
            aria-current={page === own ? 'page' : undefined}
          >
            {label}
          </Link>
        ))}
      </nav>
      <span className="crumbs grow clip small muted">{crumbs.join('  ›  ')}</span>
      <LiveLink />
      <Button icon={Search} className="muted" onClick={() => runCommand('palette')}>
        Commands <kbd>{keyLabel('palette')}</kbd>
      </Button>
      <span className="row" style={{ gap: 0 }}>
        {page !== 'runs' && <CommandButton id="toggleNavigator" icon={PanelLeft} />}
        {traceId && <CommandButton id="toggleDetails" icon={PanelRight} />}
        <CommandButton id="help" icon={Keyboard} />
        <Menu trigger={<IconButton icon={dark ? Moon : Sun} label="Theme" />} items={themes} />
      </span>
    </header>
  );
}
