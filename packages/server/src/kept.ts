import { Listeners } from "#core";

/** A small value that outlives the process, and that several processes may share. */
export interface Kept<T> {
  readonly value: T;
  /** Atomic, so `change` may run more than once. Resolves once the result is durable and shows in `value`. */
  update(change: (value: T) => T): Promise<unknown>;
  /** Fires after a change by anyone. */
  readonly changed: Listeners;
}

/** A value that only this process changes, as a Kept. */
export function unshared<T>(store: Omit<Kept<T>, "changed">): Kept<T> {
  const changed = new Listeners();
  return {
    get value() {
      return store.value;
    },
    update: (change) => store.update(change).then(() => changed.emit()),
    changed,
  };
}

/** A Kept that lasts as long as the process. */
export function inMemory<T>(first: T): Kept<T> {
  const store = {
    value: first,
    async update(change: (value: T) => T): Promise<void> {
      store.value = change(store.value);
    },
  };
  return unshared(store);
}
