import type { Cancel } from "./runtime.ts";

/** A set of callbacks. */
export class Listeners<T = void> {
  readonly #all = new Set<{ listener: (value: T) => void }>();

  get size(): number {
    return this.#all.size;
  }

  add(listener: (value: T) => void): Cancel {
    const entry = { listener };
    this.#all.add(entry);
    return () => void this.#all.delete(entry);
  }

  emit(value: T): void {
    for (const { listener } of this.#all) {
      try {
        listener(value);
      } catch (error) {
        // A listener's fault is its owner's to see. It must not unwind the commit or the sync step that called it.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }

  /** Resolves with the first thing that `check` returns, trying now and at each emit. Rejects if it throws. */
  until<R>(check: () => R | undefined): Promise<R> {
    return new Promise((resolve, reject) => {
      const attempt = (): void => {
        try {
          const result = check();
          if (result === undefined) return;
          resolve(result);
        } catch (error) {
          reject(error);
        }
        cancel();
      };
      const cancel = this.add(attempt);
      attempt();
    });
  }
}
