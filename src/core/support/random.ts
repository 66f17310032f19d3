/** A small seeded generator, so that what is drawn is the same every time. */
export function random(seed = 1) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** Gives a function that returns a list in another random order each time. */
export function shuffled(next = random()) {
  return <T>(items: readonly T[]): T[] => {
    const result: T[] = [];
    for (const item of items) {
      const place = Math.floor(next() * (result.length + 1));
      result.push(...result.slice(place, place + 1));
      result[place] = item;
    }
    return result;
  };
}
