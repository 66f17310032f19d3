import { useMemo } from 'react';
import type { Audit } from '../../../core/audit/result';
import { NO_SELECTION } from '../../../core/links/url-schema';
import type { TemplateNote } from '../../../core/template/recognise';
import { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { TraceView } from '../../components/trace/TraceView';
import type { Tokenizer } from '../../data/tokenizers';
import { setParams, useParam } from '../../data/url';
import { Select } from '../../ui/controls';
import { EmptyState } from '../../ui/feedback';
import { Section } from '../../ui/layout';

function tokenizerOf({ vocabulary, profile }: Audit, name: string): Tokenizer {
  return {
    runId: '',
    wanted: name,
    status: { state: 'ready', name, source: 'the audit', tableUrl: '' },
    vocabulary: new Vocabulary(vocabulary).withNote(JSON.stringify({ profile } satisfies TemplateNote)),
    idsOnly: false,
    isFixed: true,
    retry: () => undefined,
  };
}

/** One of the audit's conversations as an ordinary trace. */
export function ScenarioView({ audit, name }: { audit: Audit; name: string }) {
  const tokenizer = useMemo(() => tokenizerOf(audit, name), [audit, name]);
  const names = Object.keys(audit.traces).sort();
  const scenario = useParam('scenario') ?? names[0];
  if (scenario === undefined)
    return <EmptyState title="No trace">The template rendered no reply. Its checks say why.</EmptyState>;
  const trace = names.includes(scenario) ? audit.traces[scenario] : undefined;
  const failuresIn = (wanted: string) =>
    audit.results.filter((each) => each.scenario === wanted && each.result === 'fail');
  const summary = failuresIn(scenario).length > 0 && (
    <Section title="Checks that fail here">
      {failuresIn(scenario).map(({ check, message }) => (
        <p key={check} className="finding">
          <code className="tone-error">{check}</code> {message}
        </p>
      ))}
    </Section>
  );
  return (
    <>
      <div className="toolbar">
        <Select
          aria-label="Scenario"
          value={scenario}
          options={[...new Set([...names, scenario])].map((each) => {
            const failed = failuresIn(each).length;
            return [each, failed ? `${each} (${failed} failed)` : each];
          })}
          onChange={(chosen) => setParams({ ...NO_SELECTION, scenario: chosen })}
        />
        <span className="tag">scripted</span>
        <span className="muted grow">
          These tokens were rendered by {name}, not sampled. {!audit.onIds && 'The ids only stand in for words.'}
        </span>
      </div>
      <div className="column">
        {trace ? (
          <TraceView trace={trace} tokenizer={tokenizer} summary={summary} />
        ) : (
          <EmptyState title="No such trace">
            The audit of {name} has no scenario “{scenario}”. Choose another above.
          </EmptyState>
        )}
      </div>
    </>
  );
}
