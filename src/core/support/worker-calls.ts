/** Comlink's calls to a worker that has died wait for ever. These reject instead. */
export class WorkerCalls {
  private readonly waiting = new Set<(error: Error) => void>();
  private failure?: Error;

  /** `revive` gives a thrown error its class back, which does not cross between threads. */
  constructor(private readonly revive = (error: unknown) => error) {}

  /** Rejects the calls under way, and all later ones. */
  fail(error: Error): void {
    this.failure ??= error;
    for (const reject of this.waiting) reject(this.failure);
  }

  /** Takes a function or an object of methods that lives in the worker. */
  watch<T extends object>(remote: T): T {
    return new Proxy(remote, {
      // Without a `then`, it can be returned from an async function.
      get: (target, key) => (key === 'then' ? undefined : this.watch(Reflect.get(target, key) as object)),
      apply: (target, _this, args) => this.settle(() => (target as (...args: unknown[]) => Promise<unknown>)(...args)),
    });
  }

  private settle(call: () => Promise<unknown>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      this.waiting.add(reject);
      call()
        .then(resolve, (error: unknown) => reject(this.revive(error)))
        .finally(() => this.waiting.delete(reject));
    });
  }
}
