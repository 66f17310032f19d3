import { useState } from 'react';
import { count } from '../../../core/support/words';
import { clusterStart } from '../../../core/text/clusters';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import type { TraceNode } from '../../../core/trace/node';
import { LinkButton } from '../../ui/controls';
import { positionUnder } from './pointer';
import { LOGPROB, type Scale } from './scales';
import { TokenBlock } from './TokenBlock';
import './tokens.css';

interface Props {
  node: TraceNode;
  from: number;
  to: number;
  vocabulary: Vocabulary | undefined;
  /** How many tokens show at first: the last ones if `endMatters`, else the first. */
  limit: number;
  endMatters?: boolean;
  scale?: Scale;
  /** Offsets to highlight. */
  marked?: ReadonlySet<number>;
  selected?: number;
  onSelect?(offset: number): void;
}

const NONE = new Set<number>();
const MORE = 2000;

/** Part of one node, for views that set several side by side. A long part is folded rather than virtualised. */
export function TokenStretch({
  node,
  from,
  to,
  vocabulary,
  limit,
  endMatters,
  scale = LOGPROB,
  marked,
  selected,
  onSelect,
}: Props) {
  const [extra, setExtra] = useState(0);
  const hidden = Math.max(0, to - from - limit - extra);
  const start = hidden && endMatters ? Math.max(from, clusterStart(node, from + hidden, vocabulary)) : from;
  const end = hidden && !endMatters ? clusterStart(node, to - hidden, vocabulary) : to;
  const more = hidden > 0 && (
    <LinkButton className="small" onClick={() => setExtra(extra + MORE)}>
      {count(to - from - (end - start), endMatters ? 'earlier token' : 'more token')}
    </LinkButton>
  );
  const pick = (event: React.MouseEvent) => {
    const offset = positionUnder(event);
    if (offset !== undefined) onSelect?.(offset);
  };
  const [copiedTextless, setCopiedTextless] = useState(false);
  const noteTextless = ({ currentTarget }: React.ClipboardEvent) =>
    setCopiedTextless(
      [...currentTarget.querySelectorAll('.bare-id, .token:not([data-text]) > .escape')].some((token) =>
        getSelection()?.containsNode(token, true),
      ),
    );
  return (
    // biome-ignore lint/a11y: the views that select tokens also offer the Tokens commands
    <div className="token-stretch" onClick={pick} onCopy={noteTextless}>
      {endMatters && more}
      <TokenBlock
        span={{ node, nodeId: 0, start: 0, end: node.tokenIds.length }}
        vocabulary={vocabulary}
        scale={scale}
        from={start}
        to={end}
        mediaTokens={undefined}
        training="untrained"
        markSpaces={false}
        streaming={false}
        selectedStart={selected ?? 0}
        selectedEnd={selected === undefined ? 0 : selected + 1}
        matched={marked}
        forkedAt={NONE}
      />
      {!endMatters && more}
      {copiedTextless && (
        <span className="small tone-warning copy-note" role="status">
          Tokens that have no text were copied as their ids or bytes.
        </span>
      )}
    </div>
  );
}
