const READERS = Symbol();
const MOST_KEYS_KEPT = 1000;

interface Holder {
  [READERS]?: Map<string, () => unknown>;
}

/**
 * One for each key, shared by every object. V8 keeps accessors among its long-lived objects, so one that closed over a
 * record would keep all of that record alive until the next full collection.
 */
const accessors = new Map<string, PropertyDescriptor>();

function accessorOf(key: string): PropertyDescriptor {
  const accessor = accessors.get(key) ?? {
    get(this: Holder) {
      return this[READERS]?.get(key)?.();
    },
    set(this: Holder, value: unknown) {
      Object.defineProperty(this, key, { value, writable: true });
    },
  };
  if (accessors.size < MOST_KEYS_KEPT) accessors.set(key, accessor);
  return accessor;
}

/** Makes a key that `holder` has give what `read` does, until it is set. */
export function defineLazy(holder: Holder, key: string, read: () => unknown): void {
  if (!holder[READERS]) Object.defineProperty(holder, READERS, { value: new Map() });
  holder[READERS]?.set(key, read);
  Object.defineProperty(holder, key, accessorOf(key));
}
