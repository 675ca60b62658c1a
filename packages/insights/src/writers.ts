/** Admits the work that changes the store. Most of it runs side by side, and a rebuild has the store to itself. */
export class Writers {
  /** Neither of these rejects. */
  readonly #sharing = new Set<Promise<unknown>>();
  #alone: Promise<unknown> = Promise.resolve();

  /** Waits only for earlier work that runs `alone`. */
  shared(work: () => Promise<void>): Promise<void> {
    const done = this.#alone.then(work);
    const leave = (): boolean => this.#sharing.delete(ended);
    const ended: Promise<unknown> = done.then(leave, leave);
    this.#sharing.add(ended);
    return done;
  }

  /** Runs after all earlier work, and before all later work. */
  alone(work: () => Promise<void>): Promise<void> {
    const done = Promise.all([this.#alone, ...this.#sharing]).then(work);
    this.#alone = done.catch(() => {});
    return done;
  }

  /** Resolves once all earlier work has ended. */
  idle(): Promise<void> {
    return this.alone(async () => {});
  }
}
