import '@fontsource/jetbrains-mono/400.css';
import './ui/theme.css';
import './ui/widgets.css';
import { QueryClientProvider } from '@tanstack/react-query';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { App } from './app/App';
import { SLOTS } from './app/slots';
import { SlotsContext } from './components/slots';
import { copyDrawnText } from './components/tokens/copy-drawn';
import { queryClient } from './data/query-client';
import { Contained } from './ui/feedback';
import { isMissingCode } from './ui/missing-code';
import { TermHint } from './ui/Term';

const root = document.getElementById('root');
if (!root) throw new Error('index.html has no #root.');

/** The browser has already logged a failed fetch, and the pane says so. Anything else is a fault of the page. */
function onCaughtError(error: unknown): void {
  if (!isMissingCode(error)) console.error(error);
}

document.addEventListener('copy', copyDrawnText);

createRoot(root, { onCaughtError }).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <Contained>
        <SlotsContext value={SLOTS}>
          <App />
        </SlotsContext>
        <TermHint />
      </Contained>
    </QueryClientProvider>
  </StrictMode>,
);
