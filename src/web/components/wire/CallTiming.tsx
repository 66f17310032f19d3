import type { Exchange } from '../../../core/trace/exchange';
import './wire.css';
import { max, scaleLinear } from 'd3';
import { type Timing, timingOf } from '../../../core/protocols/timing';
import { ABSENT, decimal, duration } from '../../../core/support/words';
import type { Trace } from '../../../core/trace/trace';
import type { Fact } from '../../ui/layout';

const BARS = 96;
const HEIGHT = 28;

export function timingIn(trace: Trace, exchange: Exchange): Timing {
  const calls = trace.calls.filter((call) => call.exchange === exchange);
  return timingOf(exchange, calls.length === 1 ? calls[0]?.usage?.completionTokens : undefined, BARS);
}

export function timingFacts({ durationMs }: Exchange, { firstTokenSeconds, tokensPerSecond }: Timing): Fact[] {
  return [
    ['First token', duration(firstTokenSeconds)],
    ['Speed', tokensPerSecond === undefined ? ABSENT : `${decimal(tokensPerSecond, 1)} tokens/s`],
    ['Total', duration(durationMs === undefined ? undefined : durationMs / 1000)],
  ];
}

/** The wait before each frame, in order, so that a stall stands out. */
export function LatencyStrip({ waits }: Timing) {
  if (waits.length < 2) return null;
  const longest = max(waits) ?? 0;
  const height = scaleLinear([0, longest || 1], [1, HEIGHT]);
  const caption = `Wait between frames, longest ${duration(longest / 1000)}`;
  return (
    <figure className="latency">
      <svg
        viewBox={`0 0 ${waits.length} ${HEIGHT}`}
        preserveAspectRatio="none"
        height={HEIGHT}
        role="img"
        aria-label={caption}
      >
        <path d={waits.map((wait, bar) => `M${bar},${HEIGHT}v${-height(wait)}h0.8V${HEIGHT}z`).join('')} />
      </svg>
      <figcaption>{caption}</figcaption>
    </figure>
  );
}
