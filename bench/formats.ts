import { rmSync } from 'node:fs';
import { timeCli, timed, timeJsonParse, timeOrjson } from './baselines';
import { FORMATS, runOfSize } from './generated-run';
import { median, report } from './report';
import { isTiny, sized } from './size';

const GIGABYTES = sized(0.5, 0.001);
const CHECKED = ['verifiers', 'minimal'];

/** The works take turns, so that a busy spell slows them all. */
function mediansOf(works) {
  const rounds = Array.from({ length: sized(3, 1) }, () => works.map((work) => work()));
  return works.map((_, position) => median(rounds.map((round) => round[position])));
}

export function formats() {
  for (const format of Object.keys(FORMATS)) {
    const { path, episodes } = runOfSize(GIGABYTES, format);
    const name = (text) => `${format}, ${episodes} rollouts: ${text}`;
    const [parse, index, floor, check, withoutRules] = mediansOf([
      () => timeJsonParse(path),
      () => timeCli(['index', path]),
      () => timeCli(['index', '--help']) + timed('wc', ['-l', path]),
      ...(CHECKED.includes(format)
        ? [() => timeCli(['check', path, '--fail-on', 'never']), () => timeCli(['index', '--tokens', path])]
        : []),
    ]);
    report(name('JSON.parse line by line'), parse, ' s');
    report(name('index, times as fast'), parse / index, '×', { atLeast: 8 });
    report(name('starting and counting lines, times as fast'), parse / floor, '×');
    if (check) report(name('check, times as fast'), parse / check, '×', { atLeast: 1.5 });
    if (check) report(name('reading tokens, no rules, times as fast'), parse / withoutRules, '×');
    if (check && !isTiny) report(name('index, times as fast as orjson'), timeOrjson(path) / index, '×', { atLeast: 3 });
    rmSync(path);
  }
}
