import { useState } from 'react';
import { fromUtf8, toUtf8 } from '../../../core/support/bytes';
import type { JsonObject } from '../../../core/support/json';
import { sum } from '../../../core/support/lists';
import { ABSENT, count, decimal, integer } from '../../../core/support/words';
import { exactText } from '../../../core/text/exact-text';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { type Alternative, isSampledAt, NO_LOGPROB, sampledRanks, type TraceNode } from '../../../core/trace/node';
import { LinkButton } from '../../ui/controls';
import { lazyDialog } from '../../ui/feedback';
import { Section } from '../../ui/layout';
import { bytesLabel } from '../tokens/Glyphs';

interface Props {
  node: TraceNode;
  offset: number;
  vocabulary: Vocabulary | undefined;
}

const SamplerDialog = lazyDialog(() => import('../sampler/SamplerDialog'));

/** `sampling` is what the call was made with, where the sampler view starts. */
export function Alternatives({ node, offset, vocabulary, sampling }: Props & { sampling?: JsonObject }) {
  const [pinned, setPinned] = useState<Pick<Props, 'node' | 'offset'>>();
  const alternatives = node.alternatives?.[offset];
  if (!alternatives) return null;
  const ownText = fromUtf8(node.pieces?.[offset] ?? new Uint8Array());
  const isSampled = ({ tokenId, text, logprob }: Alternative) =>
    tokenId === undefined
      ? text === ownText && logprob === node.values.logprobs?.[offset]
      : tokenId === node.tokenIds[offset];
  const probabilityOf = ({ logprob }: Alternative) => (logprob > NO_LOGPROB ? Math.min(1, Math.exp(logprob)) : 0);
  return (
    <Section
      title={node.alternativesAreScored ? 'Recomputed alternatives' : 'Alternatives'}
      term="Alternatives"
      aside={<span className="small muted">{decimal(100 * sum(alternatives, probabilityOf), 1)}% of the mass</span>}
    >
      <table className="alternatives" aria-label="Alternatives">
        <tbody>
          {alternatives.map((each, rank) => {
            const bytes = vocabulary?.bytesOf(each.tokenId ?? -1) ?? (each.text ? toUtf8(each.text) : undefined);
            const share = `${100 * probabilityOf(each)}%`;
            return (
              <tr key={rank} aria-current={isSampled(each)}>
                <td className="mono clip" style={{ backgroundSize: `${share} 18px` }}>
                  <bdi data-text={exactText(bytes)}>{bytesLabel(bytes, each.tokenId)}</bdi>
                </td>
                <td className="number muted">{each.tokenId}</td>
                <td className="number">{each.logprob > NO_LOGPROB ? decimal(each.logprob) : ABSENT}</td>
              </tr>
            );
          })}
        </tbody>
      </table>
      {alternatives.length > 1 && (
        <LinkButton className="small" onClick={() => setPinned({ node, offset })}>
          Try other sampler settings
        </LinkButton>
      )}
      {pinned && (
        <SamplerDialog {...pinned} vocabulary={vocabulary} sampling={sampling} onClose={() => setPinned(undefined)} />
      )}
      {!alternatives.some(isSampled) && <p className="small muted">The sampled token is not among these.</p>}
    </Section>
  );
}

const SURVIVORS_SHOWN = 100;

export function Survivors({ node, offset, vocabulary }: Props) {
  const mask = node.samplingMask;
  if (!mask || !isSampledAt(node, offset)) return null;
  const rank = sampledRanks(node)[offset] ?? 0;
  const start = sum(mask.counts.subarray(0, rank), (size) => size);
  const ids = mask.ids.subarray(start, start + (mask.counts[rank] ?? 0));
  const own = node.tokenIds[offset] ?? -1;
  return (
    <Section
      title="Sampling mask"
      term="Sampling mask"
      aside={ids.length > 0 && <span className="small muted">{count(ids.length, 'id')}</span>}
    >
      {!ids.length && <p className="small muted">The server kept no mask for this token.</p>}
      <ul className="survivors mono">
        {[...new Set(ids.subarray(0, SURVIVORS_SHOWN))].map((id) => (
          <li key={id} aria-current={id === own}>
            <bdi data-text={exactText(vocabulary?.bytesOf(id))}>{bytesLabel(vocabulary?.bytesOf(id), id)}</bdi>{' '}
            {vocabulary?.has(id) && <span className="muted">{id}</span>}
          </li>
        ))}
      </ul>
      {ids.length > SURVIVORS_SHOWN && <p className="small muted">and {integer(ids.length - SURVIVORS_SHOWN)} more</p>}
      {ids.length > 0 && !ids.includes(own) && (
        <p className="small tone-error">The sampled token is not in its own sampling mask.</p>
      )}
    </Section>
  );
}
