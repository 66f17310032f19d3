import { Fragment, useMemo, useState } from 'react';
import { RecordedTrace } from '../../../core/recordings/recorded-trace';
import { describeCoverage, replyLength } from '../../../core/replay/coverage';
import { lacksExactIds } from '../../../core/replay/exact-ids';
import { promptIdsOf } from '../../../core/replay/recorded-call';
import { type Replays, replaysOf } from '../../../core/replay/replays';
import {
  alignResult,
  describeFetched,
  describeSameness,
  isRecordedReply,
  temperatureWarning,
  verdictOf,
} from '../../../core/replay/verdict';
import { at, sum } from '../../../core/support/lists';
import { ABSENT, decimal, integer } from '../../../core/support/words';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { promptNode } from '../../../core/trace/commit';
import { replyStart } from '../../../core/trace/reply';
import type { Trace } from '../../../core/trace/trace';
import type { CompletionTokens } from '../../../core/trace/turn';
import { DeltaPlot } from '../../components/plots/DeltaPlot';
import { TokenDiff } from '../../components/tokens/TokenDiff';
import { TokenStretch } from '../../components/tokens/TokenStretch';
import { selectAddress } from '../../components/trace/selection';
import type { TraceViewProps } from '../../components/trace/view-props';
import WireView from '../../components/wire/WireView';
import { useCurrentRun } from '../../data/runs';
import { LinkButton } from '../../ui/controls';
import { Notice } from '../../ui/feedback';
import { Scrolling, Section } from '../../ui/layout';
import FetchExactTokens from './FetchExactTokens';
import './replay.css';

type Result = Replays['results'][number];
const MODE_WORDS = { resend: 'Re-sent', score: 'Logprobs of', branch: 'Branched' };

export default function ResultsView(view: TraceViewProps) {
  const { trace, vocabulary } = view;
  const rows = useMemo(
    () =>
      (replaysOf(trace)?.results ?? [])
        .filter(({ node, mode, error }) => mode !== 'score' || error || at(trace.nodes, node).sampled)
        .toSorted((a, b) => a.node - b.node)
        .map((result) => {
          const verdict = verdictOf(trace, result);
          const hasScores = result.mode === 'score' && verdict.meanRatio !== null;
          const fetched = result.exact ? describeFetched(trace, result) : undefined;
          return {
            result,
            verdict,
            hasScores,
            fetched,
            warning: hasScores ? temperatureWarning(trace, result.node) : undefined,
          };
        }),
    [trace],
  );
  const remarks = (pick: (row: (typeof rows)[number]) => string[] | string | undefined) => [
    ...new Set(rows.flatMap((row) => pick(row) ?? [])),
  ];
  const scores = rows.filter(({ result }) => result.mode === 'score' && at(trace.nodes, result.node).sampled);
  const firstDiffering = rows.find(({ verdict }) => verdict.promptDifference !== null);
  const [showsWire, setShowsWire] = useState(false);
  const wire = useMemo(() => showsWire && wireOf(trace), [trace, showsWire]);
  if (wire)
    return (
      <>
        <p className="toolbar">
          <LinkButton onClick={() => setShowsWire(false)}>Back to the results</LinkButton>
        </p>
        <WireView trace={wire} />
      </>
    );
  return (
    <Scrolling label="Replay results">
      {scores.length > 0 && <Coverage trace={trace} verdicts={scores.map(({ verdict }) => verdict)} />}
      {rows.map(
        ({ result, fetched }) =>
          fetched && (
            <Notice key={result.node} tone={isRecordedReply(trace, result) ? 'info' : 'warning'}>
              {fetched}
            </Notice>
          ),
      )}
      {remarks(({ warning }) => warning).map((warning) => (
        <Notice key={warning} tone="warning">
          {warning}
        </Notice>
      ))}
      {scores.some(({ hasScores }) => hasScores) && <DeltaPlot {...view} />}
      <Section
        title="Calls"
        aside={
          rows.some(({ result }) => result.exchanges) && (
            <LinkButton className="small" onClick={() => setShowsWire(true)}>
              Show the wire
            </LinkButton>
          )
        }
      >
        <table className="table replayed" aria-label="Replayed calls">
          <thead>
            <tr>
              <th>Call</th>
              <th>Sent as</th>
              <th>Result</th>
              <th className="number" title="Mean absolute difference in logprob, over the tokens that both have">
                Mean |Δ|
              </th>
              <th className="number" title="Mean of exp(new − recorded)">
                Ratio
              </th>
              <th className="number" title="Mean of exp(d) − 1 − d, where d is new − recorded">
                KL
              </th>
            </tr>
          </thead>
          <tbody>
            {rows.map((row, position) => {
              const { result, verdict } = row;
              return (
                <Fragment key={position}>
                  <tr>
                    <th scope="row">
                      {MODE_WORDS[result.mode]} node {result.node}
                    </th>
                    <td>{result.sent ?? ABSENT}</td>
                    <td>
                      {result.error ? (
                        <span className="tone-error">{result.error}</span>
                      ) : (
                        <>
                          <LinkButton onClick={() => reveal(trace, result)}>
                            {describeCoverage(verdict) ??
                              describeSameness(verdict) ??
                              (result.mode === 'resend' ? 'cannot tell' : 'show')}
                          </LinkButton>
                          {verdict.firstDifference !== null && <span className="muted"> of the reply</span>}
                        </>
                      )}
                    </td>
                    <td className="number">{decimal(verdict.meanAbsLogprobDelta)}</td>
                    <td className="number">{decimal(verdict.meanRatio)}</td>
                    <td className="number">{decimal(verdict.mismatchKl)}</td>
                  </tr>
                  {result.prompt && verdict.promptDifference !== null && (
                    <tr>
                      <td colSpan={6}>
                        <details open={row === firstDiffering}>
                          <summary className="tone-warning">
                            {result.upstream} renders this prompt differently from token{' '}
                            {integer(verdict.promptDifference)}
                            {result.sent === 'ids' && '; the recorded ids were sent'}
                          </summary>
                          <PromptDiff
                            trace={trace}
                            vocabulary={vocabulary}
                            node={result.node}
                            rendered={result.prompt}
                            label={result.upstream}
                          />
                        </details>
                      </td>
                    </tr>
                  )}
                  {result.prompt && verdict.promptDifference === null && (
                    <tr>
                      <td colSpan={6}>
                        <details>
                          <summary className="muted">
                            The prompt as {result.upstream} renders it; none was recorded
                          </summary>
                          <TokenStretch
                            node={promptNode(result.prompt)}
                            vocabulary={vocabulary}
                            from={0}
                            to={result.prompt.ids.length}
                            limit={500}
                          />
                        </details>
                      </td>
                    </tr>
                  )}
                </Fragment>
              );
            })}
          </tbody>
        </table>
        {remarks(({ verdict, fetched }) => verdict.notes.filter((note) => note !== fetched)).map((note) => (
          <p key={note} className="small muted note">
            {note}
          </p>
        ))}
      </Section>
    </Scrolling>
  );
}

function Coverage({ trace, verdicts }: { trace: Trace; verdicts: ReturnType<typeof verdictOf>[] }) {
  const run = useCurrentRun();
  const replies = verdicts.flatMap(({ node }) => node ?? []);
  const incomplete = replies.find((node) => lacksExactIds(at(trace.nodes, node)));
  const scoredTokens = sum(verdicts, (verdict) => verdict.scoredTokens ?? 0);
  const replyTokens = sum(replies, (node) => replyLength(at(trace.nodes, node)));
  return (
    <Notice tone={incomplete === undefined ? 'info' : 'warning'}>
      <strong>{describeCoverage({ scoredTokens, replyTokens })}.</strong>{' '}
      {incomplete !== undefined &&
        `The server left tokens or ids out of node ${incomplete}, and scoring stops at the first.`}
      {incomplete !== undefined && run && (
        <FetchExactTokens
          trace={trace}
          address={{ node: incomplete, offset: 0 }}
          run={run.id}
          usualServer={trace.episode.env}
        />
      )}
    </Notice>
  );
}

/** The replay's own calls, as a trace. */
function wireOf(trace: Trace): Trace {
  const recorded = new RecordedTrace(trace.id);
  for (const line of replaysOf(trace)?.results.flatMap(({ exchanges = [] }) => exchanges) ?? []) recorded.read(line);
  return recorded.trace;
}

function reveal(trace: Trace, result: Result): void {
  const { node, added = node, mode, offset = 0 } = result;
  const start = replyStart(at(trace.nodes, added));
  const inReply = mode === 'resend' ? (alignResult(trace, result).difference?.right ?? 0) : 0;
  selectAddress(
    { node: added, offset: mode === 'branch' ? offset : Math.max(start, offset) + inReply },
    undefined,
    'push',
    at(trace.nodes, added).tokenIds.length ? 'tokens' : 'messages',
  );
}

function PromptDiff({
  trace,
  node,
  rendered,
  label,
  vocabulary,
}: {
  trace: Trace;
  node: number;
  rendered: CompletionTokens;
  label: string;
  vocabulary?: Vocabulary;
}) {
  const ids = useMemo(() => promptIdsOf(trace, node) ?? new Int32Array(), [trace, node]);
  return (
    <TokenDiff
      left={{ label: 'Recorded', node: promptNode({ ids }), keys: ids, vocabulary }}
      right={{ label, node: promptNode(rendered), keys: rendered.ids, vocabulary }}
    />
  );
}
