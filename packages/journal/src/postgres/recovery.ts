import { AfterseqError, type Cancel, Listeners, type Runtime, within } from "#core";
import { commitsKeptMs } from "./commit-feed.ts";
import { type Database, isPassing, type Query } from "./database.ts";

const retryStepMs = 200;
const maxRetryMs = 1000;
/** How long a write waits for a database that has failed. Far less than the time that a commit's outcome is kept. */
const patienceMs = 10_000;

/** Knows whether the database has failed, connects again when it has, and holds work back meanwhile. */
export class Recovery {
  failure: AfterseqError | undefined;
  /** Fires when `failure` comes or goes. */
  readonly resets = new Listeners();
  readonly #database: Database;
  readonly #runtime: Runtime;
  readonly #timers = new Set<Cancel>();
  #reconnect: (() => Promise<void>) | undefined;
  #failedAt = 0;

  constructor(database: Database, runtime: Runtime) {
    this.#database = database;
    this.#runtime = runtime;
    database.failures.add((error) => this.fail(error));
  }

  /** From now until `stop`, each failure is mended by calling `reconnect` until it succeeds. */
  start(reconnect: () => Promise<void>): void {
    this.#reconnect = reconnect;
  }

  stop(): void {
    this.#reconnect = undefined;
    for (const cancel of this.#timers) cancel();
  }

  /** Whether there is any point in chores. */
  get working(): boolean {
    return this.#reconnect !== undefined && !this.failure;
  }

  fail(error: AfterseqError): void {
    if (!this.working) return;
    this.failure = error;
    this.#failedAt = this.#runtime.now();
    this.#mend(0);
    this.resets.emit();
  }

  async ready(): Promise<void> {
    while (this.failure) {
      const leftMs = this.#failedAt + patienceMs - this.#runtime.now();
      if (leftMs <= 0 || leftMs > patienceMs) throw this.failure;
      const mended = this.resets.until(() => (this.failure ? undefined : true));
      await within(this.#runtime, leftMs, mended);
    }
  }

  /** A read does not wait for a database that has failed. */
  readonly read: Query = (...statement) =>
    this.failure ? Promise.reject(this.failure) : this.#database.query(...statement);

  /** Runs `work` in the writer's turn, and again if the database fails under it and is soon back. */
  async persistently<T>(work: (query: Query) => Promise<T>): Promise<T> {
    const start = this.#runtime.now();
    let failure: unknown;
    // Past this, the database may have forgotten that a first try landed, and would call the second one lost.
    const checkTime = (): void => {
      if (failure && Math.abs(this.#runtime.now() - start) > commitsKeptMs / 2) throw failure;
    };
    for (;;) {
      checkTime();
      try {
        const result = await this.#database.inTurn(work);
        checkTime();
        return result;
      } catch (error) {
        if (!isPassing(error)) throw error;
        failure = error;
        await this.ready();
      }
    }
  }

  /** Repeats a chore while the database works. A failure of it is the database's, which `fail` has heard of. */
  every(delayMs: number, chore: () => Promise<unknown>): void {
    this.#after(delayMs, async () => {
      if (!this.failure) await chore().catch(() => {});
      this.every(delayMs, chore);
    });
  }

  #mend(delayMs: number): void {
    this.#database.cut();
    this.#after(delayMs, async () => {
      try {
        await this.#reconnect?.();
        this.failure = undefined;
      } catch (error) {
        this.failure = AfterseqError.from(error, "storage");
        return this.#mend(Math.min(delayMs + retryStepMs, maxRetryMs));
      }
      this.resets.emit();
    });
  }

  #after(delayMs: number, run: () => Promise<void>): void {
    if (!this.#reconnect) return;
    const cancel = this.#runtime.after(delayMs, () => {
      this.#timers.delete(cancel);
      void run();
    });
    this.#timers.add(cancel);
  }
}
