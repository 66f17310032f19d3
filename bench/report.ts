import { isTiny, sized } from './size';

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function medianOf(runs, measure) {
  const values = [];
  for (let run = 0; run < sized(runs, 1); run++) values.push(await measure());
  return median(values);
}

const written = (value, unit) => `${value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : 2)}${unit}`;

/** Prints one figure. A missed target fails the run, after every figure has been printed. */
export function report(name, value, unit, { atLeast, atMost } = {}) {
  const missed = value < atLeast || value > atMost || Number.isNaN(value);
  const target =
    atLeast !== undefined ? `at least ${atLeast}${unit}` : atMost !== undefined ? `at most ${atMost}${unit}` : '';
  console.log(
    `${name.padEnd(62)}${written(value, unit).padStart(12)}  ${target && `${missed ? 'MISSED' : 'met'}: ${target}`}`,
  );
  if (missed && !isTiny) process.exitCode = 1;
}
