import { performance } from "node:perf_hooks";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";

/** Work goes on for this long before others get a turn. */
const sliceMs = 5;
/** How many times as long as a slice its rest is, when others use all of the thread. At half, it is a quarter of that. */
const restFactor = 400;
/** However busy the thread is, work is never starved for longer. */
const maxRestMs = 2000;
/** How often a rest looks whether it can end. */
const lookMs = 100;

/**
 * Shares the one thread with appends, catch-ups and whatever else the process does. It goes by how much of the thread
 * they use while this rests, so it costs them nothing to be noticed.
 */
export class Pace {
  #sliceStart = 0;
  #hurrying = 0;
  #break: Promise<void> | undefined;
  #resting = new AbortController();

  /** Runs work that somebody waits for. Meanwhile nothing rests. */
  async hurry<T>(work: () => Promise<T>): Promise<T> {
    if (this.#hurrying++ === 0) this.#sliceStart = performance.now();
    this.#resting.abort();
    try {
      return await work();
    } finally {
      this.#hurrying--;
    }
  }

  /** Await it between small pieces of work. */
  async pause(): Promise<void> {
    const workedMs = performance.now() - this.#sliceStart;
    if (workedMs < sliceMs) return;
    // Work that runs side by side shares the break, and so the next slice.
    this.#break ??= (this.#hurrying > 0 ? setImmediate() : this.#rest(workedMs)).then(() => {
      this.#break = undefined;
      this.#sliceStart = performance.now();
    });
    await this.#break;
  }

  /** Ends this rest and all later ones. */
  close(): void {
    this.#hurrying++;
    this.#resting.abort();
  }

  async #rest(workedMs: number): Promise<void> {
    if (this.#resting.signal.aborted) this.#resting = new AbortController();
    const { signal } = this.#resting;
    // Time between pieces of work, and time that others took in the middle of one, is in `workedMs` too.
    const fullMs = Math.min(workedMs, 4 * sliceMs) * restFactor;
    for (let [restedMs, dueMs] = [0, sliceMs]; restedMs < dueMs && !signal.aborted; ) {
      const before = performance.eventLoopUtilization();
      await sleep(Math.min(lookMs, dueMs - restedMs), null, { signal }).catch(() => {});
      const { idle, active, utilization } = performance.eventLoopUtilization(before);
      restedMs += idle + active;
      dueMs = Math.min(maxRestMs, fullMs * utilization ** 2);
    }
  }
}
