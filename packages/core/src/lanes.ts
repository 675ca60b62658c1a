/** Runs work one piece at a time for each key, in the order asked. A key with no work costs nothing. */
export class Lanes {
  readonly #tails = new Map<string, Promise<unknown>>();

  busy(key: string): boolean {
    return this.#tails.has(key);
  }

  run<T>(key: string, work: () => T | Promise<T>): Promise<T> {
    const done = (this.#tails.get(key) ?? Promise.resolve()).then(work);
    const leave = (): void => {
      if (this.#tails.get(key) === tail) this.#tails.delete(key);
    };
    const tail = done.then(leave, leave);
    this.#tails.set(key, tail);
    return done;
  }

  async idle(): Promise<void> {
    while (this.#tails.size > 0) await Promise.all(this.#tails.values());
  }
}
