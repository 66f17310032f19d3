import { useState } from 'react';
import type { RunInfo } from '../../../../core/runs/run-source';
import { useRunQuery } from '../../../data/run-query';
import { setParams, useParam } from '../../../data/url';
import { TextInput } from '../../../ui/controls';
import { StepBrush } from '../charts/StepBrush';
import { rangeIn, type StepRange, withRange } from '../charts/step-range';
import type { RunViewProps } from '../view-props';
import { SeriesPlot } from './SeriesPlot';

/** The two filters that are compared. A drag across a side's rewards writes its range of steps. */
export function Sides({ run, other, filter }: RunViewProps) {
  return (
    <div className="change-sides">
      <Side name="before" label="Before" run={other ?? run} filter={filter} isOwnRun={other !== undefined} />
      <Side name="after" label="After" run={run} filter={filter} isOwnRun={other !== undefined} />
    </div>
  );
}

interface SideProps {
  name: 'before' | 'after';
  label: string;
  run: RunInfo;
  filter: string;
  /** The other side is another run. */
  isOwnRun: boolean;
}

function Side({ name, label, run, filter, isOwnRun }: SideProps) {
  const written = useParam(name) ?? '';
  const opposite = useParam(name === 'before' ? 'after' : 'before');
  const [draft, setDraft] = useState<string>();
  const [dragged, setDragged] = useState<StepRange>();
  const { data } = useRunQuery(run, ['steps', filter], (source) => source.steps(filter));
  const apply = (terms: string) => {
    setParams({ [name]: terms.trim(), sides: true, change: undefined });
    setDraft(undefined);
    setDragged(undefined);
  };
  const hasRewards = data?.steps.some(({ reward }) => reward !== null);
  const positions = data?.steps.map(({ step }) => step) ?? [];
  const unset = isOwnRun ? `All of ${run.name}` : opposite ? 'All the rest' : 'Type a filter, or drag below';
  return (
    <fieldset aria-label={label}>
      <div className="row">
        <strong>{label}</strong>
        <TextInput
          className="grow mono"
          aria-label={label}
          placeholder={unset}
          value={draft ?? (dragged && data ? withRange(written, data, dragged) : written)}
          onChange={setDraft}
          onKeyDown={({ key }) => key === 'Enter' && draft !== undefined && apply(draft)}
          onBlur={() => draft !== undefined && apply(draft)}
        />
      </div>
      {data && positions.length > 1 && (
        <SeriesPlot
          label={hasRewards ? 'Reward' : 'Rollouts'}
          axis={data.axis}
          steps={positions}
          values={data.steps.map(({ reward, rollouts }) => (hasRewards ? reward : rollouts))}
          isMean
        >
          {(x, bottom) => (
            <StepBrush
              x={x}
              bottom={bottom}
              steps={data}
              positions={positions}
              range={dragged ?? rangeIn(written, data.axis)}
              onDrag={setDragged}
              onChoose={(range) => apply(withRange(written, data, range))}
            />
          )}
        </SeriesPlot>
      )}
    </fieldset>
  );
}
