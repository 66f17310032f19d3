import '../../components/rollouts/rollouts.css';
import type { Listed } from '../../../core/export/html/embedded';
import { carriedParams, formatUrl } from '../../../core/links/url-schema';
import { at } from '../../../core/support/lists';
import { count, decimal } from '../../../core/support/words';
import { useCommands } from '../../components/commands/handlers';
import { Link } from '../../components/Link';
import { RowMarks } from '../../components/notes/RowMarks';
import { currentUrl, navigate } from '../../data/url';
import { VirtualList } from '../../ui/VirtualList';

const urlTo = ({ id }: Listed) => formatUrl({ page: 'trace', traceId: id, params: carriedParams(currentUrl().params) });

export function RolloutList({ rollouts, current }: { rollouts: Listed[]; current: number }) {
  const goTo = (rollout: Listed | undefined) => rollout && (() => navigate(urlTo(rollout)));
  useCommands({ nextRollout: goTo(rollouts[current + 1]), previousRollout: goTo(rollouts[current - 1]) });
  return (
    <>
      <div className="toolbar muted exported-head">
        <span className="grow">{count(rollouts.length, 'rollout')}</span>
        Reward
      </div>
      <VirtualList label="Rollouts" className="rollouts" count={rollouts.length} estimatedHeight={24} current={current}>
        {(position) => {
          const rollout = at(rollouts, position);
          const { id, task, step, reward, marks } = rollout;
          return (
            <Link
              to={() => urlTo(rollout)}
              className="row exported-row"
              title={[task, id].filter(Boolean).join(' · ')}
              aria-current={position === current ? 'page' : undefined}
            >
              <span className="grow clip">
                {step !== undefined && <span className="muted">step {step} · </span>}
                {task ?? id}
              </span>
              {marks && <RowMarks {...marks} />}
              <span className="number">{decimal(reward, 2)}</span>
            </Link>
          );
        }}
      </VirtualList>
    </>
  );
}
