import { useQuery } from '@tanstack/react-query';
import { replyStart } from '../../../core/trace/reply';
import { callOf, type TokenAddress, type Trace } from '../../../core/trace/trace';
import { queryClient } from '../../data/query-client';
import { traceQuery } from '../../data/runs';
import { upstreamsQuery } from '../../data/upstreams';
import { navigate } from '../../data/url';
import { Button } from '../../ui/controls';
import { Menu } from '../../ui/Menu';
import { type RecordText, type ReplayState, useReplay } from './use-replay';
import { resultUrl } from './VerdictList';

interface Props {
  trace: Trace;
  /** The reply, and the token in it that is to stay selected. */
  address: TokenAddress;
  run: string;
  recordText?: RecordText;
  /** The upstream that made the call, if it is known. */
  usualServer?: string;
  onDone?(): void;
}

/** The same token after the left-out ones were put in, or else the start of the reply that was added. */
function addressAfter(fetched: Trace, { node, offset }: TokenAddress, added: number | undefined): TokenAddress {
  const reply = fetched.nodes[added ?? node];
  if (!reply) return { node, offset };
  const start = replyStart(reply);
  if (added !== undefined || offset < start) return { node: added ?? node, offset: start };
  return { node, offset: (reply.recovered ?? []).reduce((moved, filled) => moved + Number(filled <= moved), offset) };
}

/** Re-sends one call for its exact tokens. Only the server that made it is chosen without asking. */
export default function FetchExactTokens({ trace, address, run, recordText, usualServer, onDone }: Props) {
  const { data: upstreams = [], isLoading, error } = useQuery(upstreamsQuery);
  const { job, state, stop } = useReplay();
  const show = async ({ run: resultRun, result, verdicts: [verdict] }: ReplayState) => {
    if (!resultRun || !result || !verdict || verdict.error) return;
    // If it cannot be read, the page that opens says why.
    const opened = await queryClient.fetchQuery(traceQuery(resultRun, result)).catch(() => undefined);
    onDone?.();
    const selected = opened && addressAfter(opened.trace, address, verdict.added);
    navigate(resultUrl(resultRun, result, { view: 'replay', ...selected }));
  };
  const fetchFrom = (upstream: string) => {
    const model = upstream === usualServer ? callOf(trace, address.node)?.model : undefined;
    const options = { mode: 'resend' as const, exact: true, nodes: [address.node], model };
    job.mutate(
      { upstream, run, recordText, options, ids: Promise.resolve([trace.id]), concurrency: 1 },
      { onSuccess: show },
    );
  };
  const own = upstreams.find(({ name }) => name === usualServer);
  const problem = job.error?.message ?? state?.verdicts[0]?.error ?? error?.message;
  if (isLoading) return null;
  return (
    <div className="row wrap" style={{ marginTop: 4 }}>
      {own ? (
        <Button
          once
          disabled={job.isPending}
          title={`Sends this call to ${own.name} again`}
          onClick={() => fetchFrom(own.name)}
        >
          Fetch the exact tokens
        </Button>
      ) : upstreams.length ? (
        <Menu
          trigger={<Button disabled={job.isPending}>Fetch the exact tokens from…</Button>}
          items={upstreams.map(({ name }) => ({ label: name, run: () => fetchFrom(name) }))}
        />
      ) : (
        !error && 'Add the server that made this call, and its exact tokens can be fetched.'
      )}
      {job.isPending && <Button onClick={stop}>Cancel</Button>}
      {problem && (
        <span className="tone-error" role="alert">
          {problem}
        </span>
      )}
    </div>
  );
}
