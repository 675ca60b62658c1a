/** Ends a timer or a subscription. Calling it twice is harmless. */
export type Cancel = () => void;

/** Time and chance, passed in at the edge so that a simulator can own both. */
export interface Runtime {
  /** The wall clock, which counts sleep and may step either way. */
  now(): number;
  /** With no delay, as soon as the input that is waiting has been read. */
  after(delayMs: number, run: () => void): Cancel;
  /** Runs once the work of the present tick is done, so that the tick's writes can travel together. */
  soon(run: () => void): void;
  /** In [0, 1). For jitter only. */
  random(): number;
  /** An id that is never drawn again, not even by a restored memory image. */
  newId(): string;
}

export const systemRuntime: Runtime = {
  now: () => Date.now(),
  after(delayMs, run) {
    if (delayMs === 0 && typeof setImmediate === "function") {
      const immediate = setImmediate(run);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(run, delayMs);
    return () => clearTimeout(timer);
  },
  soon: typeof process === "object" && process.nextTick ? (run) => process.nextTick(run) : (run) => queueMicrotask(run),
  random: () => Math.random(),
  newId() {
    // Not randomUUID: it draws from a cache, which a restored memory image repeats. The clock covers a repeated seed.
    const random = [...crypto.getRandomValues(new Uint32Array(2))].map((word) => word.toString(36).padStart(7, "0"));
    return `${random.join("")}${Date.now().toString(36)}`;
  },
};

export function sleep(runtime: Runtime, delayMs: number): Promise<void> {
  return new Promise((resolve) => runtime.after(delayMs, resolve));
}

/** What `work` gives, or undefined if that takes longer than `timeoutMs`. The work itself goes on. */
export function within<T>(runtime: Runtime, timeoutMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = runtime.after(timeoutMs, () => resolve(undefined));
    work.then(resolve, reject).finally(cancel);
  });
}
