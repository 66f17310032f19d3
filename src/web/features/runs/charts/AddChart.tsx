import { useMutation } from '@tanstack/react-query';
import { Plus } from 'lucide-react';
import { Popover } from 'radix-ui';
import { useState } from 'react';
import type { RunInfo } from '../../../../core/runs/run-source';
import { errorText } from '../../../../core/support/words';
import { sourceOf } from '../../../data/run-sources';
import { setParams, useParam } from '../../../data/url';
import { Button, Field, LinkButton, TextInput } from '../../../ui/controls';
import { METRIC, plotsIn, plotsParam, problemOf } from './plots';

interface AddChartProps {
  run: RunInfo;
  /** The filter without its range of steps, and that range alone. */
  terms: string;
  range: string;
}

export function AddChart(props: AddChartProps) {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <Popover.Root open={isOpen} onOpenChange={setIsOpen}>
      <Popover.Trigger asChild>
        <Button look="quiet" icon={Plus} title="Chart a filter as a share, or a metric as a mean">
          Add chart
        </Button>
      </Popover.Trigger>
      <Popover.Portal>
        <Popover.Content
          className="menu filter-help stack small"
          aria-label="Add chart"
          align="end"
          sideOffset={4}
          collisionPadding={8}
        >
          <Choices {...props} onAdded={() => setIsOpen(false)} />
        </Popover.Content>
      </Popover.Portal>
    </Popover.Root>
  );
}

function Choices({ run, terms, range, onAdded }: AddChartProps & { onAdded(): void }) {
  const plots = plotsIn(useParam('plots'));
  const [text, setText] = useState(terms);
  const add = (added: string) => {
    // Every rollout that a filter leaves passes it, so the filter gives way to its chart.
    setParams({ plots: plotsParam([...plots, added]), ...(added === terms && { filter: range }) });
    onAdded();
  };
  const checking = useMutation({
    async mutationFn(typed: string) {
      const [problem] = (await sourceOf(run.id).steps('', [typed])).plots?.map(problemOf) ?? [];
      if (problem) throw new Error(problem);
    },
  });
  return (
    <>
      <form
        className="row add-chart"
        onSubmit={(event) => {
          event.preventDefault();
          checking.mutate(text.trim(), { onSuccess: (_, typed) => add(typed) });
        }}
      >
        <Field className="grow" label="A filter, for the share that passes it, or a column, for its mean">
          <TextInput
            className="mono"
            placeholder='text:"let me check"'
            aria-invalid={checking.isError}
            value={text}
            onChange={setText}
          />
        </Field>
        <Button type="submit" disabled={!text.trim() || checking.isPending}>
          Add
        </Button>
      </form>
      {checking.error && (
        <p className="tone-error" role="alert">
          {errorText(checking.error)}
        </p>
      )}
      {run.metrics.length > 0 && (
        <div>
          <h2>Metrics and parts of the reward</h2>
          <div className="row wrap filter-names">
            {run.metrics.map((metric) => (
              <LinkButton key={metric} className="mono" onClick={() => add(METRIC + metric)}>
                {metric}
              </LinkButton>
            ))}
          </div>
        </div>
      )}
    </>
  );
}
