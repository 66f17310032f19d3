import { ChartLine, Download, Send } from 'lucide-react';
import { useState } from 'react';
import { count, integer } from '../../../core/support/words';
import { useCommands } from '../../components/commands/handlers';
import { tooltipOf } from '../../components/commands/table';
import { useSlots } from '../../components/slots';
import { setParams, useParam } from '../../data/url';
import { Button } from '../../ui/controls';
import { FilterBox } from './FilterBox';
import type { RunViewProps } from './view-props';

/** The filter, and what can be done with the rollouts that pass it. */
export function FilterBar({ run, filter, matching: counted, error }: RunViewProps & { error: Error | null }) {
  const { BatchReplayDialog, ExportDialog } = useSlots();
  const [dialog, setDialog] = useState<'export' | 'replay'>();
  const showsCharts = useParam('charts') === undefined;
  const problem = filter ? error?.message : undefined;
  const matching = problem ? 0 : filter ? (counted ?? 0) : run.rollouts;
  const what = filter ? `the ${count(matching, 'rollout')} with ${filter}` : `all ${count(matching, 'rollout')}`;
  const close = () => setDialog(undefined);
  const toggleCharts = () => setParams({ charts: showsCharts ? 'hidden' : undefined }, 'replace');
  useCommands({ toggleCharts, exportRollouts: matching > 0 && (() => setDialog('export')) });
  return (
    <div className="toolbar">
      <FilterBox run={run} filter={filter} isInvalid={problem !== undefined} />
      {problem ? (
        <span className="grow filter-problem tone-error" role="alert" title={problem}>
          {problem}
        </span>
      ) : (
        <output className="grow clip muted" aria-label="Matching rollouts">
          {filter && counted !== undefined && `${integer(counted)} of ${integer(run.rollouts)}`}
        </output>
      )}
      <Button
        look="quiet"
        icon={ChartLine}
        aria-pressed={showsCharts}
        title={tooltipOf('toggleCharts')}
        onClick={toggleCharts}
      >
        Charts
      </Button>
      <Button icon={Download} disabled={!matching} title={`Export ${what}`} onClick={() => setDialog('export')}>
        Export
      </Button>
      <Button icon={Send} disabled={!matching} title={`Replay ${what}`} onClick={() => setDialog('replay')}>
        Replay
        <span className="muted number" aria-hidden>
          {!problem && integer(matching)}
        </span>
      </Button>

      {dialog === 'export' && <ExportDialog run={run} filter={filter} matching={matching} onClose={close} />}
      {dialog === 'replay' && <BatchReplayDialog run={run.id} filter={filter} what={what} onClose={close} />}
    </div>
  );
}
