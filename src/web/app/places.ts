import { useRef } from 'react';
import { useCommands } from '../components/commands/handlers';
import { addressOf, currentPlace, navigate, useAddress } from '../data/location';

export const PLACES = [
  { label: 'Runs', path: '/runs', command: 'goToRuns' },
  { label: 'Trace', path: '/trace/', command: 'goToTrace' },
  { label: 'Playground', path: '/playground', command: 'goToPlayground' },
  { label: 'Compare', path: '/compare', command: 'goToCompare' },
] as const;

type PlacePath = (typeof PLACES)[number]['path'];

/** Each place reopens where it was left, and Runs and Trace stay on the same run. Also offers the commands that go there. */
export function usePlaceAddresses(): Record<PlacePath, string> {
  const address = useAddress();
  const { path, params } = currentPlace();
  const last = useRef<Record<PlacePath, string>>({
    '/runs': '/runs',
    '/trace/': '/trace/',
    '/playground': '/playground',
    '/compare': '/compare',
  }).current;
  const here = PLACES.find((place) => path.startsWith(place.path))?.path;
  if (here === '/trace/' || here === '/runs') {
    const [run, sort, flat, filter] = ['run', 'sort', 'flat', 'filter'].map((name) => params.get(name) ?? undefined);
    const left = new URLSearchParams(last['/runs'].split('?')[1]);
    const isSameRun = (left.get('run') ?? run) === run;
    last['/runs'] = addressOf('/runs', { run, sort, flat, filter }, isSameRun ? left : undefined);
    const lastRun = new URLSearchParams(last['/trace/'].split('?')[1]).get('run') ?? undefined;
    if (run && run !== lastRun) last['/trace/'] = addressOf('/trace/', { run, sort, flat, filter });
  }
  if (here) last[here] = address;
  useCommands(Object.fromEntries(PLACES.map((place) => [place.command, () => navigate(last[place.path])])));
  return last;
}
