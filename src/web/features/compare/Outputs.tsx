import { useQuery } from '@tanstack/react-query';
import { useMemo } from 'react';
import { create } from 'zustand';
import type { Answer } from '../../../core/compare/comparison';
import { alignOutputs } from '../../../core/compare/samples';
import { knownValues } from '../../../core/defaults/pin';
import { at, clamp, memoised } from '../../../core/support/lists';
import { count, decimal, integer } from '../../../core/support/words';
import { clusterStart, tokenBytes } from '../../../core/text/clusters';
import { exactText } from '../../../core/text/exact-text';
import { type Alignment, describeDifference } from '../../../core/trace/align';
import { replyNode } from '../../../core/trace/commit';
import { UNKNOWN_ID, valueAt } from '../../../core/trace/node';
import { useCommands } from '../../components/commands/handlers';
import { Alternatives } from '../../components/details/Candidates';
import { tokenLabel } from '../../components/tokens/Glyphs';
import { Legend } from '../../components/tokens/Legend';
import { LOGPROB } from '../../components/tokens/scales';
import { TokenStretch } from '../../components/tokens/TokenStretch';
import { useTokenizer } from '../../data/tokenizers';
import { upstreamsQuery } from '../../data/upstreams';
import { Select } from '../../ui/controls';
import { Section } from '../../ui/layout';
import { ColumnName } from './ColumnName';
import type { ColumnView } from './column-view';

/** The sample that each column shows, and the token that is selected in all of them, counted as they are aligned. */
const useShown = create<{ samples: Record<string, number>; offset?: number }>(() => ({ samples: {} }));

export const showSample = (columnId: string, sample: number) =>
  useShown.setState(({ samples }) => ({ samples: { ...samples, [columnId]: sample } }));

const nodeOf = memoised(replyNode);

export function useVocabularyOf(upstream: string | undefined, answer: Answer | undefined) {
  const configured = useQuery(upstreamsQuery).data?.find(({ name }) => name === upstream)?.tokenizer;
  return useTokenizer(configured ?? answer?.weights).vocabulary;
}

/** An aligned token's offset among one output's own tokens; undefined where that output left it out. */
const ownOffset = ({ shared }: Alignment, aligned: number) =>
  aligned < shared.length ? shared[aligned]?.right : countOwn(shared) + aligned - shared.length;

function alignedOffset({ shared }: Alignment, own: number): number {
  const found = shared.findIndex(({ right }) => right === own);
  return found < 0 ? shared.length + own - countOwn(shared) : found;
}

const countOwn = (shared: Alignment['shared']) => shared.filter(({ right }) => right !== undefined).length;

const NOT_ALIGNED: Alignment = { same: undefined, shared: [] };

export function Outputs({ views }: { views: ColumnView[] }) {
  const { samples: chosen, offset } = useShown();
  const shown = views.map(({ column, samples }) => Math.min(chosen[column.id] ?? 0, samples.length - 1));
  const { outputs, alignments, difference } = useMemo(() => {
    const withTokens = views
      .map(({ column, samples }) => at(samples, Math.min(chosen[column.id] ?? 0, samples.length - 1)))
      .filter(({ tokens }) => tokens?.ids.length);
    return { outputs: withTokens, ...alignOutputs(withTokens) };
  }, [views, chosen]);
  const longest = Math.max(
    0,
    ...outputs.map(({ tokens }, each) => alignedOffset(at(alignments, each), (tokens?.ids.length ?? 0) - 1) + 1),
  );
  const shared = outputs.length > 1 ? (difference?.offset ?? longest) : 0;
  const step = (by: number) =>
    useShown.setState({ offset: clamp(offset === undefined ? shared : offset + by, 0, longest - 1) });
  useCommands({
    nextToken: longest > 0 && (() => step(1)),
    previousToken: longest > 0 && (() => step(-1)),
    deselect: () => useShown.setState({ offset: undefined }),
  });
  const verdict = difference
    ? `first differ at ${describeDifference(difference)}`
    : alignments.every(({ same }) => same)
      ? `the same ${count(longest, 'token')}`
      : alignments.some(({ same }) => same === false)
        ? 'differ; cannot tell at which token'
        : 'cannot tell whether they differ';
  return (
    <Section title="Outputs" aside={outputs.length > 1 && <span className="small muted">{verdict}</span>}>
      <div className="outputs" style={{ gridTemplateColumns: `repeat(${views.length}, minmax(200px, 1fr))` }}>
        {views.map((view, column) => (
          <Output
            key={view.column.id}
            view={view}
            number={at(shown, column)}
            alignment={alignments[outputs.indexOf(at(view.samples, at(shown, column)))] ?? NOT_ALIGNED}
            shared={shared}
            selected={offset}
          />
        ))}
      </div>
      {longest > 0 && <Legend scale={LOGPROB} withoutMasks />}
    </Section>
  );
}

const STATE_WORDS = { waiting: 'waiting', streaming: 'streaming', done: '', failed: 'failed', stopped: 'stopped' };

function Output({
  view,
  number,
  alignment,
  shared,
  selected,
}: {
  view: ColumnView;
  number: number;
  alignment: Alignment;
  shared: number;
  selected: number | undefined;
}) {
  const { column, letter, samples, outdated, drawn } = view;
  const vocabulary = useVocabularyOf(drawn.upstream, drawn.answer);
  const { tokens, text, error, state, length, finishReason } = at(samples, number);
  const node = tokens?.ids.length ? nodeOf(tokens) : undefined;
  const end = node?.tokenIds.length ?? 0;
  const offset = selected === undefined ? undefined : ownOffset(alignment, selected);
  const ownShared = countOwn(alignment.shared.slice(0, shared));
  const cut = node && ownShared < end ? clusterStart(node, ownShared, vocabulary) : end;
  const stretch = {
    vocabulary,
    selected: offset,
    onSelect: (picked: number) => useShown.setState({ offset: alignedOffset(alignment, picked) }),
  };
  const failures = samples.filter((sample) => sample.state === 'failed').length;
  const facts = [
    STATE_WORDS[state] || finishReason,
    length !== undefined && count(length, 'token'),
    tokens?.missing?.count && `${integer(tokens.missing.count)} not sent`,
    !node && text && 'no token ids',
    failures > 0 && samples.length > 1 && `${failures} of ${samples.length} failed`,
  ];
  return (
    <article aria-label={`Output of ${letter}`}>
      <header>
        <div className="row">
          <ColumnName view={{ letter, name: drawn.name }} />
          <span className="grow" />
          {samples.length > 1 && (
            <Select
              aria-label={`Sample shown for ${letter}`}
              value={String(number)}
              options={samples.map(
                (sample, each) =>
                  [String(each), `#${each + 1} ${sample.state === 'failed' ? 'failed' : ''}`.trim()] as const,
              )}
              onChange={(each) => showSample(column.id, Number(each))}
            />
          )}
        </div>
        <p className="small muted">{facts.filter(Boolean).join(' · ')}</p>
        {outdated && <p className="small tone-warning">{outdated}</p>}
      </header>
      <div className="shared-part">
        {node && cut > 0 && <TokenStretch {...stretch} node={node} from={0} to={cut} limit={120} endMatters />}
      </div>
      <div className="own-part" data-after-shared={cut > 0 && cut < end}>
        {node ? (
          cut < end && <TokenStretch {...stretch} node={node} from={cut} to={end} limit={400} />
        ) : (
          <pre>{text}</pre>
        )}
        {error && (
          <p className="small tone-error error-lines" role="alert">
            {error}
          </p>
        )}
      </div>
      <div className="picked">
        {node && offset !== undefined && offset < end && (
          <>
            <p className="row small">
              <bdi className="mono clip" data-text={exactText(tokenBytes(node, offset, vocabulary))}>
                {tokenLabel(node, offset, vocabulary)}
              </bdi>
              <span className="grow muted clip">
                {node.tokenIds[offset] !== UNKNOWN_ID && `#${node.tokenIds[offset]} `}at {integer(selected ?? offset)}
              </span>
              <strong className="number">{decimal(valueAt(node, 'logprobs', offset))}</strong>
            </p>
            <Alternatives
              node={node}
              offset={offset}
              vocabulary={vocabulary}
              sampling={drawn.effective && knownValues(drawn.effective)}
            />
          </>
        )}
      </div>
    </article>
  );
}
