import { ABSENT, decimal, duration, integer } from '../../../core/support/words';
import { countTurns, isTruncated, type Trace, totalReward } from '../../../core/trace/trace';
import { ErrorLines } from '../../components/trace/ErrorLines';
import { type Fact, Facts, Section } from '../../ui/layout';

export function RolloutSummary({ trace, source }: { trace: Trace; source: string }) {
  const { episode, rewards, metrics, phases } = trace;
  const reward = totalReward(trace);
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
            <span className="muted">not scored</span>
          ) : (
            <strong className="number">{decimal(reward)}</strong>
          )
        }
      >
        <Facts
          facts={Object.entries(rewards).map(
            ([name, each]): Fact => [name, each ? `${decimal(each.score)} × ${each.weight}` : 'not scored'],
          )}
        />
      </Section>
      <Section title="Rollout">
        <Facts
          facts={[
            ['Task', episode.task],
            ['Environment', episode.env],
            ['Step', episode.step],
            ['Model', trace.model],
            ['Agent', trace.agent && `${trace.agent}${trace.trainable ? '' : ', not trainable'}`],
            ['Turns', integer(countTurns(trace))],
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
    </>
  );
}
