import { ChartLine, Download, Send } from 'lucide-react';
import { useState } from 'react';
import { quoted, withTerm } from '../../../core/runs/filter';
import { requiredParts } from '../../../core/runs/filter-syntax';
import { count, integer } from '../../../core/support/words';
import { useCommands } from '../../components/commands/handlers';
import { tooltipOf } from '../../components/commands/table';
import { useSlots } from '../../components/slots';
import { useMatching } from '../../data/rows';
import { setParams, useParam } from '../../data/url';
import { Button, Select } from '../../ui/controls';
import { DoubtsNotice } from './DoubtsNotice';
import { FilterBox } from './FilterBox';
import { TokenizerLender } from './lent-tokenizer';
import type { RunViewProps } from './view-props';

/** Writes one of a column's few values into the filter. */
function ValuePicker({ column, values, filter }: { column: string; values: string[]; filter: string }) {
  if (values.length < 2) return null;
  const terms = values.map((value) => [`${column}=${quoted(value)}`, value] as const);
  const written = requiredParts(filter)?.map(({ text }) => text);
  const chosen = terms.find(([term]) => written?.includes(term))?.[0] ?? '';
  const isNarrowed = !chosen && withTerm(filter, column, undefined) !== (written?.join(' ') ?? filter);
  return (
    <Select
      aria-label={`Choose a ${column}`}
      style={{ maxWidth: 160 }}
      value={isNarrowed ? 'some' : chosen}
      options={[['', `All ${column}s`], ...(isNarrowed ? [['some', 'As filtered'] as const] : []), ...terms]}
      onChange={(term) => setParams({ filter: withTerm(filter, column, term || undefined) || undefined })}
    />
  );
}

/** The filter, and what can be done with the rollouts that pass it. */
export function FilterBar({ run, filter, matching: counted, error }: RunViewProps & { error: Error | null }) {
  const { BatchReplayDialog, ExportDialog } = useSlots();
  const [dialog, setDialog] = useState<'export' | 'replay'>();
  const showsCharts = useParam('charts') === undefined;
  const problem = filter ? error?.message : undefined;
  const { unread, undecided } = useMatching(run);
  const matching = problem || unread ? 0 : filter ? (counted ?? 0) : run.rollouts;
  const what = filter ? `the ${count(matching, 'rollout')} with ${filter}` : `all ${count(matching, 'rollout')}`;
  const close = () => setDialog(undefined);
  const toggleCharts = () => setParams({ charts: showsCharts ? 'hidden' : undefined }, 'replace');
  useCommands({ toggleCharts, exportRollouts: matching > 0 && (() => setDialog('export')) });
  return (
    <>
      <div className="toolbar">
        <FilterBox run={run} filter={filter} isInvalid={problem !== undefined} />
        <ValuePicker column="run" values={run.runs} filter={filter} />
        <ValuePicker column="split" values={run.splits} filter={filter} />
        {problem ? (
          <span className="grow filter-problem tone-error" role="alert" title={problem}>
            {problem}
          </span>
        ) : (
          <output className="grow clip muted" aria-label="Matching rollouts">
            {filter && counted !== undefined && `${integer(counted)} of ${integer(run.rollouts)}`}
            {filter && unread && ` so far, ${integer(unread)} to read`}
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
            {!problem && !unread && integer(matching)}
          </span>
        </Button>

        {dialog === 'export' && <ExportDialog run={run} filter={filter} matching={matching} onClose={close} />}
        {dialog === 'replay' && <BatchReplayDialog run={run.id} filter={filter} what={what} onClose={close} />}
      </div>
      <DoubtsNotice run={run} about="what the filter keeps" undecided={filter && !problem ? undecided : 0} />
      <TokenizerLender run={run} />
    </>
  );
}
