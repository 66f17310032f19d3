/** With `BENCH_SIZE=tiny` each benchmark runs once on a small input. That shows that it works, and its figures mean nothing. */
export const isTiny = process.env.BENCH_SIZE === 'tiny';

export const sized = (full, tiny) => (isTiny ? tiny : full);
