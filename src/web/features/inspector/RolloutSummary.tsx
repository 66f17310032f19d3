import { useMemo } from 'react';
import { ABSENT, decimal, duration, ellipsis, integer, signed } from '../../../core/support/words';
import { advantageOf } from '../../../core/trace/summary';
import { countTurns, isTruncated, type Trace, totalReward } from '../../../core/trace/trace';
import { ErrorLines } from '../../components/trace/ErrorLines';
import { Notice } from '../../ui/feedback';
import { CodeBlock, type Fact, Facts, Section } from '../../ui/layout';

const INLINE_CHARACTERS = 120;
const SHOWN_CHARACTERS = 20_000;

function InfoValue({ value }: { value: unknown }) {
  const text = typeof value === 'object' ? JSON.stringify(value) : String(value);
  if (text.length <= INLINE_CHARACTERS && !text.includes('\n')) return text;
  return (
    <details>
      <summary>{ellipsis(text, 40)}</summary>
      <CodeBlock>
        {ellipsis(typeof value === 'string' ? value : JSON.stringify(value, null, 2), SHOWN_CHARACTERS)}
      </CodeBlock>
    </details>
  );
}

export function FailureNotice({ trace }: { trace: Trace }) {
  const failure = trace.ok ? undefined : (trace.errors.at(-1) ?? trace.episode.errors.at(-1));
  return (
    failure && (
      <Notice tone="error">
        <strong>This rollout failed.</strong> {failure.type}: {failure.message}
      </Notice>
    )
  );
}

/** A dash would say that there is none. */
const writeScore = (score: number) => (Number.isNaN(score) ? 'NaN' : decimal(score));

export function RolloutSummary({ trace, source }: { trace: Trace; source?: string }) {
  const { episode, rewards, metrics, phases } = trace;
  const reward = totalReward(trace);
  const advantage = useMemo(() => advantageOf(trace), [trace]);
  const info = Object.entries(trace.info ?? {});
  const errors = [
    ...episode.errors.filter(({ message }) => !trace.errors.some((own) => own.message === message)),
    ...trace.errors,
  ];
  return (
    <>
      {errors.length > 0 && (
        <Section title={trace.ok ? 'Errors in earlier attempts' : 'Errors'}>
          <div className="stack">
            {errors.map((error, attempt) => (
              <ErrorLines key={attempt} error={error} />
            ))}
          </div>
        </Section>
      )}
      <Section
        title="Reward"
        aside={
          reward === null ? (
            <span className="muted">no reward</span>
          ) : (
            <strong className="number">{writeScore(reward)}</strong>
          )
        }
      >
        <Facts
          facts={Object.entries(rewards).map(
            ([name, each]): Fact => [name, each ? `${writeScore(each.score)} × ${each.weight}` : 'no value'],
          )}
        />
      </Section>
      {advantage !== null && (
        <Section
          title={trace.nodes.some(({ values }) => values.advantages) ? 'Mean advantage' : 'Advantage'}
          aside={<strong className="number">{signed(advantage)}</strong>}
        />
      )}
      <Section title="Rollout">
        <Facts
          facts={[
            ['Task', episode.task],
            ['Environment', episode.env],
            ['Run', episode.run !== '.' && episode.run],
            ['Step', episode.step],
            ['Split', episode.split],
            ['Model', trace.model],
            ['Agent', trace.agent && `${trace.agent}${trace.trainable ? '' : ', not trainable'}`],
            ['Turns', integer(countTurns(trace)), 'Turn'],
            ['Stopped by', trace.stopCondition],
            ['Truncated', isTruncated(trace) && 'yes'],
            ...phases.map(
              ({ name, start, end }): Fact => [`Time in ${name}`, end ? duration(end - start) : 'did not finish'],
            ),
            ['Id', trace.id],
            ['Source', source],
          ]}
        />
      </Section>
      {Object.keys(metrics).length > 0 && (
        <Section title="Metrics">
          <Facts
            facts={Object.entries(metrics).map(
              ([name, value]): Fact => [
                name,
                value === null ? ABSENT : decimal(value, Number.isInteger(value) ? 0 : 4),
              ],
            )}
          />
        </Section>
      )}
      {info.length > 0 && (
        <Section title="Info">
          <Facts facts={info.map(([name, value]): Fact => [name, <InfoValue key={name} value={value} />])} />
        </Section>
      )}
    </>
  );
}
