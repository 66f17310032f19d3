import { formatUrl, type Params } from '../../../core/links/url-schema';
import { describeCoverage } from '../../../core/replay/coverage';
import { describeVerdict } from '../../../core/replay/verdict';
import { idShortener } from '../../../core/support/ids';
import { at } from '../../../core/support/lists';
import { decimal } from '../../../core/support/words';
import { Link } from '../../components/Link';
import { VirtualList } from '../../ui/VirtualList';
import type { ReplayState } from './use-replay';

export const resultUrl = (run: string | undefined, traceId: string, params: Params) =>
  formatUrl({ page: 'trace', traceId, params: { run, ...params } });

export function VerdictList({ state: { verdicts, run }, onOpen }: { state: ReplayState; onOpen(): void }) {
  const shorten = idShortener(verdicts.map(({ trace }) => trace));
  return (
    <div className="column verdicts" style={{ height: Math.min(240, 60 * verdicts.length) }}>
      <VirtualList label="Results" count={verdicts.length} estimatedHeight={26}>
        {(item) => {
          const verdict = at(verdicts, item);
          const { trace, node, result, error, meanAbsLogprobDelta } = verdict;
          const name = `${shorten(trace)}${node === null ? '' : `, node ${node}`}`;
          return (
            <p className="small">
              {result ? (
                <Link to={resultUrl(run, result, { view: 'replay' })} onClickCapture={onOpen}>
                  {name}
                </Link>
              ) : (
                <span>{name}</span>
              )}
              <span className={error ? 'tone-error' : undefined}>
                {error ??
                  [
                    describeCoverage(verdict),
                    describeVerdict(verdict),
                    meanAbsLogprobDelta !== null && `mean |Δ| ${decimal(meanAbsLogprobDelta)}`,
                    `sent as ${verdict.sent}`,
                  ]
                    .filter(Boolean)
                    .join(' · ')}
              </span>
            </p>
          );
        }}
      </VirtualList>
    </div>
  );
}
