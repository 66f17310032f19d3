const uint32 = (...values) => Buffer.from(Uint32Array.from(values).buffer);
const BLOCK = 2 ** 17;
const OPENING = Buffer.of(0x28, 0xb5, 0x2f, 0xfd, 0, 0x38);
const blockHeader = (size, type, isLast) => uint32((size << 3) | (type << 1) | Number(isLast)).subarray(0, 3);

/** A valid zstd frame that stores `content` as it is, since Node 20 cannot compress one. */
export function zstdFrame(content) {
  const blocks = [];
  for (let start = 0; start < content.length; start += BLOCK) {
    const block = content.subarray(start, start + BLOCK);
    blocks.push(blockHeader(block.length, 0, start + BLOCK >= content.length), block);
  }
  return Buffer.concat([OPENING, ...blocks]);
}

/** One letter, `mebibytes` long, in four bytes for each 128 KiB. */
export const zstdRun = (mebibytes) =>
  Buffer.concat([
    OPENING,
    ...Array.from({ length: mebibytes * 8 }, (_, block) =>
      Buffer.concat([blockHeader(BLOCK, 1, block === mebibytes * 8 - 1), Buffer.from('x')]),
    ),
  ]);

/** `frames` are pairs of a frame and the size of its content. */
export function withSeekTable(frames) {
  const table = Buffer.concat([
    ...frames.map(([frame, size]) => uint32(frame.length, size)),
    uint32(frames.length),
    Buffer.of(0),
    uint32(0x8f92eab1),
  ]);
  return Buffer.concat([...frames.map(([frame]) => frame), uint32(0x184d2a5e, table.length), table]);
}

/** Cut without regard to lines, as prime-rl does. */
export function framesOf(text, frameBytes) {
  const content = Buffer.from(text);
  return Array.from({ length: Math.ceil(content.length / frameBytes) }, (_, frame) =>
    content.subarray(frame * frameBytes, (frame + 1) * frameBytes),
  ).map((part) => [zstdFrame(part), part.length]);
}
