/** Works through `items` with at most `limit` under way, and starts no more once `signal` has aborted. */
export async function forEachLimited<T>(
  items: Iterable<T> | AsyncIterable<T>,
  limit: number,
  signal: { aborted: boolean } | undefined,
  work: (item: T, position: number) => Promise<unknown>,
): Promise<void> {
  const queue = (async function* () {
    let position = 0;
    for await (const item of items) yield [item, position++] as const;
  })();
  const worker = async () => {
    for await (const [item, position] of queue) {
      if (signal?.aborted) return;
      await work(item, position);
    }
  };
  await Promise.all(Array.from({ length: limit }, worker));
}
