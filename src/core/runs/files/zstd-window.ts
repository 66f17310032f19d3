const LARGEST_WINDOW = 128 * 2 ** 20;

const littleEndian = (bytes: number[]) => bytes.reduceRight((value, byte) => value * 256 + byte, 0);

/** Walks the headers of RFC 8878. It yields how many bytes it wants, or minus how many to pass over, and returns at a frame that is too large. */
function* walkFrames(): Generator<number, void, number[]> {
  for (;;) {
    const magic = littleEndian(yield 4);
    if (magic !== 0xfd2fb528) {
      // What is not a skippable frame either is the decoder's to refuse.
      yield magic >>> 4 === 0x184d2a5 ? -littleEndian(yield 4) : -Infinity;
      continue;
    }
    const flags = littleEndian(yield 1);
    const isSingleSegment = flags & 0x20;
    if (!isSingleSegment) {
      const window = littleEndian(yield 1);
      if (2 ** (10 + (window >> 3)) * (1 + (window & 7) / 8) > LARGEST_WINDOW) return;
    }
    yield -([0, 1, 2, 4][flags & 3] ?? 0);
    const contentSize = littleEndian(yield flags >> 6 ? 2 ** (flags >> 6) : Number(isSingleSegment > 0));
    if (isSingleSegment && contentSize > LARGEST_WINDOW) return;
    for (let block = 0; !(block & 1); ) {
      block = littleEndian(yield 3);
      const isOneByteRepeated = (block & 6) === 2;
      yield isOneByteRepeated ? -1 : -(block >> 3);
    }
    yield -(flags & 4);
  }
}

/**
 * Each frame says how much memory it needs, and the streaming decoder would simply take it. Given a stream's chunks in
 * order, this gives the offset in the chunk of the byte that asks for too much, if one does.
 */
export function hugeWindowFinder(): (chunk: Uint8Array) => number | undefined {
  const frames = walkFrames();
  let wanted = frames.next().value ?? 0;
  const taken: number[] = [];
  return (chunk) => {
    for (let position = 0; ; ) {
      if (wanted < 0) {
        const passed = Math.min(-wanted, chunk.length - position);
        position += passed;
        wanted += passed;
      }
      while (taken.length < wanted && position < chunk.length) taken.push(chunk[position++] ?? 0);
      if (taken.length !== wanted) return undefined;
      const next = frames.next(taken.splice(0));
      if (next.done) return position - 1;
      wanted = next.value;
    }
  };
}
