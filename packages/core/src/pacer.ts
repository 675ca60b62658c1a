import type { Cancel, Runtime } from "./runtime.ts";

/** Runs work at once, unless the pause that its last run asked for is still going: then once, when that ends. */
export class Pacer {
  readonly #runtime: Runtime;
  readonly #work: () => number;
  #cancelPause: Cancel | undefined;

  /** `work` returns how many milliseconds to pause for. Under one, there is no pause. */
  constructor(runtime: Runtime, work: () => number) {
    this.#runtime = runtime;
    this.#work = work;
  }

  run(): void {
    if (this.#cancelPause) return;
    const pauseMs = this.#work();
    if (pauseMs < 1) return;
    this.#cancelPause = this.#runtime.after(pauseMs, () => {
      this.#cancelPause = undefined;
      this.run();
    });
  }

  /** Ends the pause, without running. */
  cancel(): void {
    this.#cancelPause?.();
    this.#cancelPause = undefined;
  }
}

/** After reporting changed rows. The more there were, the longer, so that busy sessions cost a row only now and then. */
export function rowPauseMs(rows: number): number {
  return rows === 0 ? 0 : Math.min(Math.max(20, rows / 4), 500);
}
