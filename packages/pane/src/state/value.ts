import type { Subscribable } from "afterseq/client";
import { useSyncExternalStore } from "react";

/** State that lives outside React. */
export class Value<T> implements Subscribable<T> {
  readonly #listeners = new Set<() => void>();
  #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  readonly getSnapshot = (): T => this.#value;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  set(value: T): void {
    if (value === this.#value) return;
    this.#value = value;
    for (const listener of [...this.#listeners]) listener();
  }

  /** As `set`, for small JSON values that are made anew each time. Says whether it changed. */
  setIfDifferent(value: T): boolean {
    const different = JSON.stringify(value) !== JSON.stringify(this.#value);
    if (different) this.set(value);
    return different;
  }
}

export function useValue<T>({ subscribe, getSnapshot }: Subscribable<T>): T {
  return useSyncExternalStore(subscribe, getSnapshot);
}
