/** A typed array that can be appended to in constant time. Views taken earlier stay valid and do not grow. */
export class Growing<T extends Int32Array | Float64Array | Uint8Array> {
  length = 0;
  private store: T;

  constructor(private readonly make: new (length: number) => T) {
    this.store = new make(64);
  }

  push(value: number): void {
    if (this.length === this.store.length) {
      const larger = new this.make(this.length * 2);
      larger.set(this.store);
      this.store = larger;
    }
    this.store[this.length++] = value;
  }

  view(): T {
    return this.store.subarray(0, this.length) as T;
  }
}
