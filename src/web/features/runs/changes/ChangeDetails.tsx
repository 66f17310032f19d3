import type { ChangeExample } from '../../../../core/runs/changes/result';
import { figure } from '../../../../core/runs/changes/words';
import type { RunInfo } from '../../../../core/runs/run-source';
import { decimal } from '../../../../core/support/words';
import { Link } from '../../../components/Link';
import { useRunQuery } from '../../../data/run-query';
import { traceUrl } from '../../../data/url';
import { onOneLine } from '../one-line';
import { PreviewText } from '../previews';
import type { RunViewProps } from '../view-props';
import { FeatureName, tableUrl } from './ChangeTable';
import { type Entry, isReward } from './entries';
import { SeriesPlot } from './SeriesPlot';

function Figures({ entry }: { entry: Entry }) {
  const { list, isMean, isUp, onset, term, rewardWith, rewardWithout } = entry;
  const from = <strong>{figure(entry, entry.from)}</strong>;
  const to = <strong>{figure(entry, entry.to)}</strong>;
  const it = isMean ? <code>{term}</code> : 'it';
  return (
    <p>
      {list === 'reinforced' ? (
        <>
          {isMean ? 'Its mean is' : 'It is in'} {to} {isMean ? 'in' : 'of'} the rollouts that beat their group, and{' '}
          {from} {isMean ? 'in' : 'of'} those that fell short.
        </>
      ) : (
        <>
          {isMean ? 'Its mean' : 'Its share of the rollouts'} went from {from} to {to}
          {onset !== null && `, starting at step ${onset}`}.
        </>
      )}{' '}
      {isUp !== entry.to > entry.from && `Among like tasks alone it is ${isUp ? 'higher' : 'lower'}. `}
      {isReward(entry) ? null : rewardWith === null ? (
        <>No group has rewards for rollouts both with {it} and without.</>
      ) : (
        <>
          In the same groups, the reward is <strong>{decimal(rewardWith, 2)}</strong> with {it} and{' '}
          <strong>{decimal(rewardWithout, 2)}</strong> without.
        </>
      )}
    </p>
  );
}

function Example({ entry, example, run }: { entry: Entry; example: ChangeExample; run: RunInfo }) {
  const { trace, step, node, offset, before, match, after } = example;
  const place =
    entry.kind === 'finding'
      ? { finding: entry.feature }
      : node !== undefined &&
        ({ node, offset, find: match, view: offset === undefined ? 'messages' : 'tokens' } as const);
  // The filter makes `j` and `k` go on to other rollouts that have it.
  return (
    <Link className="change-example" to={() => traceUrl(run.id, trace, { ...place, filter: entry.filter })}>
      <span className="clip small muted">
        {step !== null && `Step ${step} · `}
        {trace}
      </span>
      {match === undefined ? (
        <PreviewText run={run} id={trace} part="reply" />
      ) : (
        <code>
          {onOneLine(before)}
          <mark>{onOneLine(match)}</mark>
          {onOneLine(after)}
        </code>
      )}
    </Link>
  );
}

interface ChangeDetailsProps extends RunViewProps {
  entry: Entry;
  steps: number[];
  scope: string;
}

export function ChangeDetails({ run, other, entry, steps, scope }: ChangeDetailsProps) {
  const { isMean, onset, series, merged, examples } = entry;
  const byStep = useRunQuery(run, ['steps', scope], (source) => source.steps(scope)).data;
  const rewards = byStep?.axis === 'step' && !isReward(entry) ? byStep.steps : [];
  return (
    <div className="stack" data-up={entry.isUp}>
      <header className="row">
        <h2 className="row grow">
          <FeatureName entry={entry} />
        </h2>
        <Link className="button" to={() => tableUrl(entry)} title={`Filter the table by ${entry.term}`}>
          List its rollouts
        </Link>
      </header>
      <Figures entry={entry} />
      {steps.length > 1 && (
        <div className="change-plots">
          <SeriesPlot label={isMean ? 'Mean' : 'Share'} steps={steps} values={series} isMean={isMean} onset={onset} />
          {rewards.some(({ reward }) => reward !== null) && (
            <div className="reward">
              <SeriesPlot
                label="Reward"
                steps={rewards.map(({ step }) => step)}
                values={rewards.map(({ reward }) => reward)}
                isMean
                onset={onset}
              />
            </div>
          )}
        </div>
      )}
      <nav aria-label="Examples">
        {examples.map((example) => (
          <Example
            key={`${example.side} ${example.trace}`}
            entry={entry}
            example={example}
            run={other && example.side === 0 ? other : run}
          />
        ))}
      </nav>
      {merged.length > 0 && (
        <p className="row wrap small">
          <span className="muted">Merged with</span>
          {merged.map((phrase) => (
            <bdi key={phrase} className="phrase">
              {onOneLine(phrase)}
            </bdi>
          ))}
        </p>
      )}
    </div>
  );
}
