import { useState } from 'react';
import { ENGINES } from '../../../core/engines';
import { type CandidateResult, candidateResults, unlistedMass } from '../../../core/sampling/candidates';
import { NEUTRAL, writeValue } from '../../../core/sampling/fields';
import { valuesIn } from '../../../core/sampling/rules';
import { type SamplerSettings, STAGES, type Stage } from '../../../core/sampling/sampler';
import { toUtf8 } from '../../../core/support/bytes';
import type { JsonObject } from '../../../core/support/json';
import { at, groupBy } from '../../../core/support/lists';
import { decimal } from '../../../core/support/words';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { NO_LOGPROB, type TraceNode } from '../../../core/trace/node';
import { Dialog } from '../../ui/Dialog';
import { bytesLabel } from '../tokens/Glyphs';
import './sampler.css';

interface Props {
  node: TraceNode;
  offset: number;
  vocabulary: Vocabulary | undefined;
  sampling: JsonObject | undefined;
  onClose(): void;
}

const SLIDERS: Record<Stage, { max: number; step: number }> = {
  temperature: { max: 2, step: 0.05 },
  top_k: { max: 100, step: 1 },
  top_p: { max: 1, step: 0.01 },
  min_p: { max: 1, step: 0.01 },
};

const ORDERS = [...groupBy(ENGINES, ({ sampling }) => sampling.order?.join()).values()].flatMap((engines) => {
  const { order } = at(engines, 0).sampling;
  return order ? [{ label: engines.map(({ label }) => label).join(', '), order }] : [];
});

const percent = (share: number) => `${share > 0 && share < 0.0005 ? '< 0.1' : decimal(100 * share, 1)}%`;

function ResultCell({ result: { verdict, cutBy, chance } }: { result: CandidateResult }) {
  if (verdict === 'cut') return <td className="muted">{cutBy ? `cut by ${cutBy}` : 'none'}</td>;
  const [least, most] = chance.map(percent);
  return (
    <td className="chance" data-verdict={verdict} style={{ backgroundSize: `${100 * chance[1]}% 18px` }}>
      {verdict === 'unsure' ? `${most}, or cut by ${cutBy}` : least === most ? most : `${least} to ${most}`}
    </td>
  );
}

export default function SamplerDialog({ node, offset, vocabulary, sampling = {}, onClose }: Props) {
  const [settings, setSettings] = useState<SamplerSettings>({ ...NEUTRAL, ...valuesIn(sampling) });
  const listed = (node.alternatives?.[offset] ?? []).filter(({ logprob }) => logprob > NO_LOGPROB);
  const ranked = listed.map(({ logprob }) => logprob);
  const results = ORDERS.map(({ order }) => candidateResults(ranked, settings, order, vocabulary?.size));
  const cells = (rank: number) => results.map((own, column) => <ResultCell key={column} result={at(own, rank)} />);
  return (
    <Dialog title="Sampler" width={880} onClose={onClose}>
      <div className="sliders">
        {STAGES.map((stage) => (
          <label key={stage}>
            <span className="row small">
              <span className="grow muted">{stage}</span>
              <strong className="number">{writeValue(stage, settings[stage])}</strong>
            </span>
            <input
              type="range"
              aria-label={stage}
              min={0}
              {...SLIDERS[stage]}
              value={settings[stage]}
              onChange={(event) => setSettings({ ...settings, [stage]: event.target.valueAsNumber })}
            />
          </label>
        ))}
      </div>
      <table className="table surviving-candidates" aria-label="Surviving candidates">
        <thead>
          <tr>
            <th>Candidate</th>
            <th className="number">Model</th>
            {ORDERS.map(({ label, order }) => (
              <th key={label}>
                <strong>{label}</strong>
                <br />
                {order.join(' › ')}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {listed.map(({ tokenId, text, logprob }, rank) => (
            <tr key={rank}>
              <th scope="row" className="mono clip">
                <bdi>
                  {bytesLabel(vocabulary?.bytesOf(tokenId ?? -1) ?? (text ? toUtf8(text) : undefined), tokenId)}
                </bdi>
                {tokenId === node.tokenIds[offset] && <span className="tag">sampled</span>}
              </th>
              <td className="number">{percent(Math.exp(logprob))}</td>
              {cells(rank)}
            </tr>
          ))}
          <tr className="tail">
            <th scope="row">unseen tail</th>
            <td className="number">{percent(unlistedMass(ranked))}</td>
            {cells(ranked.length)}
          </tr>
        </tbody>
      </table>
      <p className="small muted">
        The server listed only these candidates, so a range shows what depends on how the rest share their mass. The
        logprobs are taken as raw, before any penalty; SGLang's, and vLLM's in a processed mode, already include the
        temperature.
      </p>
    </Dialog>
  );
}
