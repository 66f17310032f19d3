import { useQuery } from '@tanstack/react-query';
import { Radio } from 'lucide-react';
import { useState } from 'react';
import { urlOf } from '../../../core/links/url-schema';
import { count, integer } from '../../../core/support/words';
import { useCommands } from '../../components/commands/handlers';
import { Link } from '../../components/Link';
import { useLive } from '../../data/changes';
import { runsQuery } from '../../data/runs';
import { Button } from '../../ui/controls';
import { lazyDialog, Notice } from '../../ui/feedback';

const RecordingsDialog = lazyDialog(() => import('./RecordingsDialog'));

/** Stays away, once dismissed, until there is another route to name. */
function UnrecordedNotice() {
  const routes = useLive((live) => live.unrecorded.join(', '));
  const [dismissed, setDismissed] = useState('');
  if (!routes || routes === dismissed) return null;
  return (
    <Notice tone="warning" actions={<Button onClick={() => setDismissed(routes)}>Dismiss</Button>}>
      Forwarded but not recorded: POST {routes}. Only Chat, Responses, Messages and token-in calls are recorded.
    </Notice>
  );
}

/** Says when recording fails, and offers the list of recordings. */
export function Recordings() {
  const problem = useLive((live) => live.problem);
  const [open, setOpen] = useState(false);
  useCommands({ recordings: () => setOpen(true) });
  return (
    <>
      {problem && <Notice tone="error">{problem}</Notice>}
      <UnrecordedNotice />
      {open && <RecordingsDialog onClose={() => setOpen(false)} />}
    </>
  );
}

/** Appears with the first proxied call, and leads to its recording. */
export function LiveLink() {
  const inFlight = useLive((live) => live.inFlight);
  const run = useQuery(runsQuery).data?.find(({ recording }) => recording?.live);
  if (!run) return null;
  return (
    <Link
      className="row small live-link"
      to={urlOf('runs', { run: run.id, sort: { column: 'order', descending: true } })}
      title="Open the live recording"
    >
      <Radio aria-hidden />
      {count(run.rollouts, 'trace')} recorded{inFlight > 0 && `, ${integer(inFlight)} in flight`}
    </Link>
  );
}
