import { useMemo } from 'react';
import { tokenKeys } from '../../../core/compare/samples';
import { commonPrefixLength } from '../../../core/support/bytes';
import { canonicalJson } from '../../../core/support/json';
import { count } from '../../../core/support/words';
import { promptNode } from '../../../core/trace/commit';
import type { CompletionTokens } from '../../../core/trace/turn';
import { TokenDiff } from '../../components/tokens/TokenDiff';
import { Section } from '../../ui/layout';
import type { ColumnView } from './column-view';
import { useVocabularyOf } from './Outputs';

type Rendered = { view: ColumnView; prompt: CompletionTokens };

export function Prompts({ views }: { views: ColumnView[] }) {
  const asked = views.filter(({ column, answer }) => answer && (column.upstream || column.recorded));
  const [base, ...others] = asked.flatMap((view) =>
    view.answer?.prompt ? [{ view, prompt: view.answer.prompt }] : [],
  );
  const hidden = asked.filter(({ answer }) => !answer?.prompt).map(({ letter }) => letter);
  if (asked.length < 2) return null;
  return (
    <Section
      title="Rendered prompts"
      aside={
        base && (
          <span className="small muted">
            against {base.view.letter}, of {count(base.prompt.ids.length, 'token')}
          </span>
        )
      }
    >
      <div className="stack">
        {base && others.map((other) => <PromptDiff key={other.view.column.id} base={base} other={other} />)}
        {hidden.length > 0 && (
          <p className="small muted">
            <strong>{hidden.join(', ')}</strong>: not shown by the server. It takes Chat, and a route that renders
            prompts or returns their ids.
          </p>
        )}
      </div>
    </Section>
  );
}

/** The template kwargs that the two were sent differently. */
function differingKwargs(...views: ColumnView[]): string[] {
  const [left = {}, right = {}] = views.map(({ effective }) => effective?.templateKwargs);
  return Object.keys({ ...left, ...right }).filter(
    (key) => canonicalJson(left[key]?.value) !== canonicalJson(right[key]?.value),
  );
}

function PromptDiff({ base, other }: { base: Rendered; other: Rendered }) {
  const vocabularies = [
    useVocabularyOf(base.view.column.upstream, base.view.answer),
    useVocabularyOf(other.view.column.upstream, other.view.answer),
  ];
  const {
    keys: [own = [], theirs = []],
    nodes: [ownNode, theirNode],
  } = useMemo(
    () => ({
      keys: tokenKeys([base.prompt, other.prompt]),
      nodes: [promptNode(base.prompt), promptNode(other.prompt)] as const,
    }),
    [base.prompt, other.prompt],
  );
  const { letter } = other.view;
  if (own.length !== theirs.length || commonPrefixLength(own, theirs) < own.length) {
    return (
      <TokenDiff
        left={{ label: base.view.letter, node: ownNode, keys: own, vocabulary: vocabularies[0] }}
        right={{ label: letter, node: theirNode, keys: theirs, vocabulary: vocabularies[1] }}
      />
    );
  }
  const idle = differingKwargs(base.view, other.view);
  return (
    <p className={idle.length ? 'small tone-warning' : 'small'}>
      <strong>{letter}</strong> has the same prompt as {base.view.letter}
      {idle.length ? `, so the difference in ${idle.join(' and ')} did nothing.` : '.'}
    </p>
  );
}
