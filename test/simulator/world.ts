/** Seeded chance. */
export class Dice {
  state: number;

  constructor(seed: number) {
    this.state = seed | 0;
  }

  next() {
    this.state = (this.state + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.state ^ (this.state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  }

  int = (from: number, to: number) => from + Math.floor(this.next() * (to - from + 1));
  chance = (share: number) => this.next() < share;
  pick = <T>(items: readonly T[]) => items[this.int(0, items.length - 1)];
}

interface Step {
  at: number;
  run: (() => void) | undefined;
}

const epoch = Date.UTC(2030, 0, 1);

/** True time, the queue of what happens next, and the tally of what has happened. */
export class World {
  readonly dice: Dice;
  readonly tally: Record<string, number> = {};
  now = 0;
  /** Called after each step, once its promises have settled. */
  afterStep = () => {};
  readonly #trace: ((line: string) => void) | undefined;
  /** Latest first. */
  readonly #steps: Step[] = [];
  #fault: unknown;

  constructor(seed: number, trace?: (line: string) => void) {
    this.dice = new Dice(seed);
    this.#trace = trace;
  }

  count(what: string, detail = "") {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
    this.#trace?.(`${this.now} ${what} ${detail}`);
  }

  after(delayMs: number, run: () => void) {
    const step: Step = { at: this.now + Math.ceil(delayMs), run };
    this.#steps.splice(this.#steps.findLastIndex(({ at }) => at > step.at) + 1, 0, step);
    return () => {
      step.run = undefined;
    };
  }

  sleep(delayMs: number) {
    return new Promise<void>((resolve) => this.after(delayMs, resolve));
  }

  /** Runs work beside the steps. If it fails, so does the simulation. */
  spawn(work: () => Promise<unknown>) {
    work().catch((error) => {
      this.#fault ??= error;
    });
  }

  async runFor(durationMs: number) {
    const until = this.now + durationMs;
    await this.#settle();
    while (this.#steps.length > 0 && this.#steps.at(-1).at <= until) {
      const { at, run } = this.#steps.pop();
      if (!run) continue;
      this.now = at;
      run();
      await this.#settle();
    }
    this.now = until;
  }

  /** Runs the world until `work` is done. */
  async await<T>(what: string, work: Promise<T>) {
    let done = false;
    this.spawn(() => work.finally(() => (done = true)));
    for (const deadline = this.now + 120_000; !done; await this.runFor(20)) {
      if (this.now > deadline) throw new Error(`${what} never finished`);
    }
    return work;
  }

  async #settle() {
    await new Promise(setImmediate);
    if (this.#fault) throw this.#fault;
    this.afterStep();
  }
}

/** One run of a program on a machine. It is the product's Runtime. Once it is killed, nothing of it runs again. */
export class Process {
  alive = true;
  /** How far its wall clock is from true time. */
  skewMs = 0;
  readonly dice: Dice;
  readonly onKill = new Set<(silently: boolean) => void>();
  readonly #world: World;
  #deferred: (() => void)[] | undefined;

  constructor(world: World, seed = world.dice.int(0, 2 ** 31)) {
    this.#world = world;
    this.dice = new Dice(seed);
  }

  get asleep() {
    return this.#deferred !== undefined;
  }

  now = () => epoch + this.#world.now + this.skewMs;
  random = () => this.dice.next();
  newId = () => this.dice.int(0, 2 ** 31).toString(36) + this.now().toString(36);
  soon = (run: () => void) => process.nextTick(() => this.alive && run());

  after = (delayMs: number, run: () => void) => {
    let cancelled = false;
    const cancel = this.#world.after(delayMs, () => this.run(() => cancelled || run()));
    return () => {
      cancelled = true;
      cancel();
    };
  };

  /** Runs something in this process: now, when it wakes, or never. */
  run(work: () => void) {
    if (this.#deferred) this.#deferred.push(work);
    else if (this.alive) work();
  }

  sleep(durationMs: number) {
    if (this.#deferred) return;
    this.#deferred = [];
    this.#world.after(durationMs, () => this.wake());
  }

  wake() {
    const deferred = this.#deferred ?? [];
    this.#deferred = undefined;
    if (this.alive) for (const work of deferred) work();
  }

  /** `silently` is a machine that vanishes: its sockets are not closed. */
  kill(silently: boolean) {
    this.alive = false;
    this.#deferred = undefined;
    for (const each of this.onKill) each(silently);
  }
}
