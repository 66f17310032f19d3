const FIRST_BLOCK = 4 * 1024;
const LARGEST_BLOCK = 256 * 1024;

/** Copies bytes onto the end of `blocks`. A buffer for each small read would cost more memory than the bytes in it. */
export class BytePacker {
  private block = new Uint8Array();
  private used = 0;

  constructor(private readonly blocks: Uint8Array[]) {}

  push(bytes: Uint8Array): void {
    const room = this.block.length - this.used;
    if (room) {
      this.block.set(bytes.length > room ? bytes.subarray(0, room) : bytes, this.used);
      this.used += Math.min(room, bytes.length);
      this.blocks[this.blocks.length - 1] = this.block.subarray(0, this.used);
    }
    if (bytes.length <= room) return;
    const next = Math.min(LARGEST_BLOCK, Math.max(FIRST_BLOCK, 2 * this.block.length));
    this.block = new Uint8Array(Math.max(next, bytes.length - room));
    this.used = 0;
    this.blocks.push(this.block);
    this.push(bytes.subarray(room));
  }
}
