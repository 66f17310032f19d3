import { type PointerEvent, useEffect, useRef } from 'react';
import { clamp } from '../../../core/support/lists';
import type { TokenRange } from '../../../core/text/sequence-text';
import type { Sequence } from '../../../core/trace/sequence';
import { useLatest, useSize } from '../../ui/hooks';
import { themeColour, useTheme } from '../../ui/theme';
import type { Scale } from './scales';

interface Picture {
  sequence: Sequence;
  scale: Scale;
  matched: ReadonlySet<number> | undefined;
  forkedAt: ReadonlySet<number>;
}

interface MinimapProps extends Picture {
  visible: TokenRange;
  position: number | undefined;
  flags: ReadonlyMap<number, string> | undefined;
  onSeek(position: number): void;
}

const BAND_HEIGHT = 2;
const EDGE = 4;
/** Drawing reads every token, so it waits for the text to paint, and a stream cannot make it run on every frame. */
const DRAW_DELAY_MS = 60;

export function Minimap({ visible, position, flags, onSeek, ...picture }: MinimapProps) {
  const { sequence, scale, matched, forkedAt } = picture;
  const host = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(host);
  const dark = useTheme((theme) => theme.dark);
  const redraw = useLatest(() => canvas.current && draw(canvas.current, width, height, picture));
  const scheduled = useRef(false);
  // These are what `redraw` reads.
  useEffect(() => {
    if (scheduled.current) return;
    scheduled.current = true;
    setTimeout(() => {
      scheduled.current = false;
      redraw.current();
    }, DRAW_DELAY_MS);
  }, [sequence, scale, matched, forkedAt, width, height, dark]);

  const seek = (event: PointerEvent<HTMLDivElement>) => {
    if (!event.buttons) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    const y = event.clientY - event.currentTarget.getBoundingClientRect().top;
    onSeek(Math.floor(clamp(y / height, 0, 1) * (sequence.length - 1)));
  };
  const pixels = (tokens: number) => (height * tokens) / Math.max(1, sequence.length);
  const showsAll = visible.end - visible.start >= sequence.length;
  return (
    <div ref={host} className="minimap" aria-hidden onPointerDown={seek} onPointerMove={seek}>
      <canvas ref={canvas} />
      {!showsAll && (
        <div
          className="minimap-view"
          style={{ top: pixels(visible.start), height: pixels(visible.end - visible.start) }}
        />
      )}
      {[...(flags ?? [])].map(([band, severity]) => (
        <i key={band} className="flag" data-severity={severity} style={{ top: pixels(band + 0.5) }} />
      ))}
      {position !== undefined && <div className="minimap-cursor" style={{ top: pixels(position + 0.5) }} />}
    </div>
  );
}

/** A band's length is the mean strength of its tokens, and its colour that of the strongest, so that outliers show. */
function draw(
  canvas: HTMLCanvasElement,
  width: number,
  height: number,
  { sequence, scale, matched, forkedAt }: Picture,
): void {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext('2d');
  if (!context || !sequence.length) return;
  context.scale(devicePixelRatio, devicePixelRatio);
  const y = (position: number) => (height * position) / sequence.length;
  const paint = (colour: string, left: number, top: number, across: number, down: number) => {
    context.fillStyle = themeColour(colour);
    context.fillRect(left, top, across, down);
  };

  const perBand = Math.max(1, Math.ceil((sequence.length * BAND_HEIGHT) / height));
  for (let start = 0; start < sequence.length; start += perBand) {
    let total = 0;
    let counted = 0;
    let strongest: Scale['bins'][number] | undefined;
    for (const { span, from, to } of sequence.slices(start, start + perBand)) {
      for (let offset = from; offset < to; offset++) {
        const found = scale.binAt(span, offset);
        const bin = found < 0 ? undefined : scale.bins[found];
        if (!bin) continue;
        total += bin.strength;
        counted++;
        if (!strongest || bin.strength > strongest.strength) strongest = bin;
      }
    }
    if (strongest)
      paint(strongest.fill ?? 'border', 0, y(start), EDGE + ((width - 2 * EDGE) * total) / counted, y(perBand));
  }
  if (sequence.spans.length * 6 < height)
    for (const span of sequence.spans.slice(1)) paint('border', 0, Math.round(y(span.start)), width, 1);
  for (const position of matched ?? []) paint('warn', width - EDGE, y(position), EDGE, Math.max(2, y(1)));
  for (const position of forkedAt) paint('warn', 0, Math.round(y(position)), width, 1);
}
