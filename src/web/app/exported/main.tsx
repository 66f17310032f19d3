// The page of an exported HTML file. It has no server and no worker, and must import neither.
import '@fontsource/jetbrains-mono/400.css';
import '../../ui/theme.css';
import '../../ui/widgets.css';
import { createRoot } from 'react-dom/client';
import { type Contents, readBlock } from '../../../core/export/html/embedded';
import { formatUrl } from '../../../core/links/url-schema';
import { handleKey } from '../../components/commands/handlers';
import { copyDrawnText } from '../../components/tokens/copy-drawn';
import { currentUrl, navigate } from '../../data/url';
import { Contained, EmptyState } from '../../ui/feedback';
import { TermHint } from '../../ui/Term';
import { ExportedPage } from './ExportedPage';

const root = document.getElementById('root');
if (!root) throw new Error('The file has no #root.');

document.addEventListener('copy', copyDrawnText);
addEventListener('keydown', handleKey, true);

function readContents(): Contents | undefined {
  try {
    return readBlock(document.querySelector('script.contents')?.textContent ?? '');
  } catch {
    return undefined;
  }
}

const contents = readContents();
if (contents && !currentUrl().traceId)
  navigate(formatUrl({ page: 'trace', traceId: contents.rollouts[0]?.id, params: contents.opening ?? {} }), 'replace');

createRoot(root).render(
  <Contained>
    {contents ? (
      <ExportedPage {...contents} blocks={[...document.querySelectorAll('script.rollout')]} />
    ) : (
      <EmptyState title="This file is cut short">Its end is missing. Ask for it to be sent again.</EmptyState>
    )}
    <TermHint />
  </Contained>,
);
