import { Check, Columns3 } from 'lucide-react';
import { DropdownMenu } from 'radix-ui';
import { describeNoMatch, type RunInfo } from '../../../core/runs/run-source';
import { count } from '../../../core/support/words';
import { ManualLink } from '../../components/ManualLink';
import { RolloutTable } from '../../components/rollouts/RolloutTable';
import { useMatching } from '../../data/rows';
import { setRowOrder, useRowOrder } from '../../data/runs';
import { setParams, useParam } from '../../data/url';
import { Button, Checkbox } from '../../ui/controls';
import { EmptyState } from '../../ui/feedback';
import { GroupView } from './GroupView';
import { BRIEF_COLUMNS, runColumns } from './run-columns';
import type { RunViewProps } from './view-props';

function useShownMetrics({ metrics }: RunInfo): string[] {
  // Not split, since a name may hold a comma.
  const listed = `,${useParam('metrics') ?? ''},`;
  return metrics.filter((metric) => listed.includes(`,${metric},`));
}

export function RolloutsView({ run, filter, matching }: RunViewProps) {
  const group = useParam('group');
  const metrics = useShownMetrics(run);
  const { unread = 0, undecided = 0 } = useMatching(run);
  const known = run.rollouts - unread - undecided;
  return (
    <div className="beside">
      <div className="column">
        {filter && matching === 0 ? (
          <EmptyState
            title={describeNoMatch({ unread, undecided })}
            actions={<Button onClick={() => setParams({ filter: undefined })}>Clear</Button>}
          >
            {known > 0 && (
              <>
                None of the {count(known, 'rollout')}
                {known < run.rollouts && ' that could be read'} has <code>{filter}</code>.
              </>
            )}
            {run.unmeasured > 0 && ' Token statistics are still being measured, so some may yet.'}{' '}
            <ManualLink to="runs.md#filters">How filters work</ManualLink>
          </EmptyState>
        ) : (
          <RolloutTable run={run} columns={group === undefined ? runColumns(run, metrics) : BRIEF_COLUMNS} />
        )}
      </div>
      {group !== undefined && <GroupView run={run} group={group} />}
    </div>
  );
}

export function RolloutsTools({ run }: RunViewProps) {
  const order = useRowOrder();
  const shown = useShownMetrics(run);
  const toggle = (metric: string, on: boolean) => {
    const metrics = on ? [...shown, metric] : shown.filter((each) => each !== metric);
    setParams({ metrics: metrics.join(','), group: undefined }, 'replace');
  };
  return (
    <>
      <Checkbox checked={order.grouped} onChange={(grouped) => setRowOrder({ ...order, grouped })}>
        By group
      </Checkbox>
      {run.metrics.length > 0 && (
        <DropdownMenu.Root modal={false}>
          <DropdownMenu.Trigger asChild>
            <Button look="quiet" icon={Columns3} title="Add metrics as columns">
              Metrics
            </Button>
          </DropdownMenu.Trigger>
          <DropdownMenu.Portal>
            <DropdownMenu.Content className="menu metric-menu" align="end" sideOffset={4} collisionPadding={8}>
              {run.metrics.map((metric) => (
                <DropdownMenu.CheckboxItem
                  key={metric}
                  className="menu-item"
                  checked={shown.includes(metric)}
                  onCheckedChange={(on) => toggle(metric, on)}
                  onSelect={(event) => event.preventDefault()}
                >
                  {metric}
                  <Check aria-hidden visibility={shown.includes(metric) ? undefined : 'hidden'} />
                </DropdownMenu.CheckboxItem>
              ))}
            </DropdownMenu.Content>
          </DropdownMenu.Portal>
        </DropdownMenu.Root>
      )}
    </>
  );
}
