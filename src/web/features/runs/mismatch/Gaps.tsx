import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { figure } from '../../../../core/checks/mismatch/describe';
import type { GapBin, TokensGap, WorstToken } from '../../../../core/runs/run-mismatch';
import type { RunInfo } from '../../../../core/runs/run-source';
import { toUtf8 } from '../../../../core/support/bytes';
import { idShortener } from '../../../../core/support/ids';
import { ABSENT, count, decimal, integer, signed } from '../../../../core/support/words';
import { Link } from '../../../components/Link';
import { bytesLabel, idLabel } from '../../../components/tokens/Glyphs';
import { sourceOf } from '../../../data/run-sources';
import { traceUrl } from '../../../data/url';
import { LinkButton } from '../../../ui/controls';
import { ErrorNotice, Loading, Notice } from '../../../ui/feedback';
import { Section } from '../../../ui/layout';
import { writeKl } from './charts';

interface GapsProps {
  run: RunInfo;
  filter: string;
  /** How many have both sides' logprobs by now. */
  rollouts: number;
  isMeasured: boolean;
}

/** Bars are not magnified below this many nats, which may be only rounding. */
const SMALLEST_GAP = 0.01;

type Token = Pick<WorstToken, 'tokenId' | 'text'>;

// Part of a character comes as a replacement mark, which is not what the token holds.
const isReadable = (text: string | undefined): text is string => text !== undefined && !text.includes('\ufffd');
const labelOf = ({ tokenId, text }: Token) => bytesLabel(isReadable(text) ? toUtf8(text) : undefined, tokenId);
const wholeRange = ({ from, to }: GapBin) => (to - from > 1 ? `${integer(from)}–${integer(to - 1)}` : integer(from));

export function Gaps({ run, filter, rollouts, isMeasured }: GapsProps) {
  // This reads records again, so it is repeated when the run is first fully measured, and not on each change after that.
  const [wasMeasured, setWasMeasured] = useState(isMeasured);
  if (isMeasured && !wasMeasured) setWasMeasured(true);
  const { data, error, isFetching, refetch } = useQuery({
    queryKey: ['gaps', run.id, filter, wasMeasured],
    queryFn: () => sourceOf(run.id).mismatchTokens(filter),
    gcTime: 60_000,
  });
  if (error) return <ErrorNotice title="The tokens could not be read" error={error} onRetry={refetch} />;
  if (!data) return <Loading>Reading tokens…</Loading>;
  const { read, unread, byPosition, byTurn, byProbability, byToken, worst } = data;
  return (
    <>
      {unread.length > 0 && (
        <Notice tone="warning">
          {count(unread.length, 'rollout')} could not be read, such as {unread[0]}
        </Notice>
      )}
      <p className="small muted gaps-note">
        A token's gap is the trainer's logprob minus the sampler's, in nats. These tables are from{' '}
        {read < data.rollouts && `an even spread of ${integer(read)} of `}
        {count(data.rollouts, 'rollout')}
        {read < data.rollouts && ', and the worst tokens from all'}.{' '}
        {data.rollouts !== rollouts && (
          <LinkButton disabled={isFetching} onClick={() => refetch()}>
            Read again, now that there are {integer(rollouts)}
          </LinkButton>
        )}
      </p>
      <div className="gap-tables">
        <GapTable title="By position in the turn" heading="Position" rows={byPosition} name={wholeRange} />
        <GapTable title="By turn" heading="Turn" rows={byTurn} name={wholeRange} />
        <GapTable
          title="By the sampler's probability"
          heading="Probability"
          rows={byProbability}
          name={({ from, to }) => `${from}–${to}`}
        />
      </div>
      <div className="gap-tables">
        <WorstTokens run={run} worst={worst} />
        <GapTable
          title="By token id, largest total first"
          heading="Token"
          rows={byToken}
          name={(token) => (
            <>
              <bdi className="mono">{labelOf(token)}</bdi>{' '}
              {isReadable(token.text) && <span className="muted">{idLabel(token.tokenId)}</span>}
            </>
          )}
        />
      </div>
    </>
  );
}

const Numbers = ({ names }: { names: string[] }) =>
  names.map((name) => (
    <th key={name} className="number">
      {name}
    </th>
  ));

interface GapTableProps<Row> {
  title: string;
  heading: string;
  rows: Row[];
  name(row: Row): ReactNode;
}

function GapTable<Row extends TokensGap>({ title, heading, rows, name }: GapTableProps<Row>) {
  const largest = Math.max(SMALLEST_GAP, ...rows.map(({ meanAbsDelta }) => meanAbsDelta));
  return (
    <Section title={title}>
      {rows.length ? (
        <table className="table" aria-label={title}>
          <thead>
            <tr>
              <th>{heading}</th>
              <Numbers names={['Tokens', 'KL', 'Mean gap', 'Mean |gap|']} />
            </tr>
          </thead>
          <tbody>
            {rows.map((row, each) => (
              <tr key={each}>
                <th scope="row" className="clip">
                  {name(row)}
                </th>
                <td className="number">{integer(row.tokens)}</td>
                <td className="number">{writeKl(row.kl)}</td>
                <td className="number">{signed(row.meanDelta, 3)}</td>
                <td
                  className="number gap-bar"
                  style={{ backgroundSize: `${(100 * row.meanAbsDelta) / largest}% 16px` }}
                >
                  {figure(row.meanAbsDelta, 3)}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      ) : (
        <p className="small muted">None of the rollouts that were read records this.</p>
      )}
    </Section>
  );
}

function WorstTokens({ run, worst }: { run: RunInfo; worst: WorstToken[] }) {
  const shorten = idShortener([...new Set(worst.map(({ trace }) => trace))]);
  return (
    <Section title="Worst tokens">
      {worst.length ? (
        <table className="table" aria-label="Worst tokens">
          <thead>
            <tr>
              <th>Token</th>
              <th>Rollout</th>
              <Numbers names={['Step', 'Sampler', 'Trainer', 'Gap']} />
            </tr>
          </thead>
          <tbody>
            {worst.map(({ trace, step, node, offset, sampler, trainer, ...token }) => (
              <tr key={`${trace} ${node} ${offset}`}>
                <th scope="row" className="clip">
                  <Link
                    className="mono"
                    to={() =>
                      traceUrl(run.id, trace, { view: 'tokens', colour: 'mismatch', find: undefined, node, offset })
                    }
                  >
                    <bdi>{labelOf(token)}</bdi>
                  </Link>
                </th>
                <td className="mono clip" title={trace}>
                  {shorten(trace)}
                </td>
                <td className="number">{step ?? ABSENT}</td>
                <td className="number">{decimal(sampler, 3)}</td>
                <td className="number">{decimal(trainer, 3)}</td>
                <td className="number">{signed(trainer - sampler, 3)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      ) : (
        <p className="small muted">No token that was read differs.</p>
      )}
    </Section>
  );
}
