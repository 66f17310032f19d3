import { Pause, Play, SkipBack, SkipForward, StepBack, StepForward, X } from 'lucide-react';
import { useEffect, useLayoutEffect, useMemo, useState } from 'react';
import { selectionParams } from '../../../core/links/url-schema';
import { stepFrom, type Timeline, timeIn, timelineOf, traceAt } from '../../../core/replay/playback';
import { duration } from '../../../core/support/words';
import { branchThrough } from '../../../core/trace/graph';
import { CommandButton } from '../../components/commands/CommandButton';
import { useCommands } from '../../components/commands/handlers';
import type { SlotProps } from '../../components/slots';
import { deselect } from '../../components/trace/selection';
import { currentUrl, setParams } from '../../data/url';
import { Checkbox, IconButton, Select } from '../../ui/controls';
import { useLatest } from '../../ui/hooks';
import './replay.css';

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4, 16, 64].map((speed) => [String(speed), `${speed}×`] as const);
/** A skipped wait still lasts this long, so that turns can be told apart. */
const SHORTENED_WAIT = 0.2;

const PACING: Record<Timeline['pacing'], string> = {
  frames: 'recorded frame times',
  calls: 'interpolated: tokens are spread evenly over each call',
  invented: 'made-up pace: the trace has no times',
};

/** Draws the trace as it grew, through `children`. */
export default function Playback({ trace, children, onClose }: SlotProps['Playback']) {
  const timeline = useMemo(() => timelineOf(trace), [trace]);
  const { length } = timeline;
  const [before] = useState(() => currentUrl().params);
  const close = () => {
    setParams({ ...selectionParams(before), view: before.view }, 'replace');
    onClose();
  };
  const [time, setTime] = useState(0);
  const [wanted, setPlaying] = useState(true);
  const [speed, setSpeed] = useState('1');
  const [skipsWaits, setSkipsWaits] = useState(true);
  const playing = wanted && time < length;

  const advance = useLatest((seconds: number) =>
    setTime((now) => {
      const next = skipsWaits ? stepFrom(timeline, now, 'token', 1) - SHORTENED_WAIT * Number(speed) : now;
      return Math.min(length, Math.max(next, now + seconds * Number(speed)));
    }),
  );
  useEffect(() => {
    if (!playing) return;
    let last = performance.now();
    let frame = requestAnimationFrame(function tick() {
      const now = performance.now();
      // A hidden tab gets no frames, and should not leap ahead when it comes back.
      advance.current(Math.min(0.25, (now - last) / 1000));
      last = now;
      frame = requestAnimationFrame(tick);
    });
    return () => cancelAnimationFrame(frame);
  }, [playing, advance]);

  // Between two tokens nothing changes, so nothing is drawn again.
  const moment = time >= length ? length : stepFrom(timeline, stepFrom(timeline, time, 'token', 1), 'token', -1);
  const { trace: shown, newest } = useMemo(() => traceAt(trace, timeline, moment), [trace, timeline, moment]);
  const branch = shown.nodes.length ? branchThrough(shown, newest) : undefined;
  useLayoutEffect(() => deselect(branch), [branch]);
  const view = useMemo(() => children(shown), [children, shown]);

  const step = (unit: 'token' | 'turn', direction: 1 | -1) => () => {
    setPlaying(false);
    setTime(stepFrom(timeline, moment, unit, direction));
  };
  const toggle = () => {
    if (time >= length) setTime(0);
    setPlaying(!playing);
  };
  useCommands({
    play: toggle,
    closePlayback: close,
    stepToken: step('token', 1),
    stepTokenBack: step('token', -1),
    stepTurn: step('turn', 1),
    stepTurnBack: step('turn', -1),
  });

  return (
    <>
      <div className="column">{view}</div>
      {/* Commands pause while the slider or the speed has the focus. */}
      <section className="transport" aria-label="Playback" onKeyDown={({ key }) => key === 'Escape' && close()}>
        <div className="timeline">
          {timeline.segments.map(({ kind, start, end }, segment) => (
            <i
              key={segment}
              data-kind={kind}
              style={{ left: `${(100 * start) / length}%`, width: `${(100 * (end - start)) / length}%` }}
            />
          ))}
          <input
            type="range"
            aria-label="Time"
            aria-valuetext={duration(time)}
            max={1000}
            value={length ? Math.round((1000 * time) / length) : 0}
            onChange={(event) => {
              setPlaying(false);
              setTime((event.target.valueAsNumber / 1000) * length);
            }}
          />
        </div>
        <div className="row small">
          <span className="row buttons">
            <CommandButton id="stepTurnBack" icon={SkipBack} />
            <CommandButton id="stepTokenBack" icon={StepBack} />
            <IconButton icon={playing ? Pause : Play} label={playing ? 'Pause' : 'Play'} onClick={toggle} />
            <CommandButton id="stepToken" icon={StepForward} />
            <CommandButton id="stepTurn" icon={SkipForward} />
          </span>
          <Select aria-label="Speed" value={speed} options={SPEEDS} onChange={setSpeed} />
          <Checkbox checked={skipsWaits} onChange={setSkipsWaits}>
            Skip waits
          </Checkbox>
          <span className="number clock">
            {duration(time)} of {duration(length)}
          </span>
          {(['model', 'tool', 'wait'] as const).map(
            (kind) =>
              timeIn(timeline, kind) > 0 && (
                <span key={kind} className="key muted" data-kind={kind}>
                  {kind === 'wait' ? 'other' : kind} {duration(timeIn(timeline, kind))}
                </span>
              ),
          )}
          <span className="grow clip number muted" title={PACING[timeline.pacing]}>
            {PACING[timeline.pacing]}
          </span>
          <CommandButton id="closePlayback" icon={X} />
        </div>
      </section>
    </>
  );
}
