import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Cancel, Row, RowsUpdate, Source } from "#core";
import { isOwn } from "./reading.ts";
import { tokenCount } from "./usage/log.ts";

/** A chat is read once it has been quiet this long, or has been busy for `patienceMs`. */
const quietMs = 1000;
const patienceMs = 30_000;
const tickMs = 100;
const retryMs = 10_000;
/** Work goes on for this long before others get a turn. */
const sliceMs = 5;
/** While records are arriving, each slice is followed by a rest this many times as long. */
const restFactor = 24;
const busyMs = 300;
const maxRestMs = 500;

interface Chores {
  /** `row` is null for an address that has left the list. */
  refresh(address: string, row: Row | null): Promise<void>;
  /** The addresses that the store knows. */
  known(): Promise<Iterable<string>>;
  /** Called when nothing more is due. */
  tidy(): Promise<void>;
  failed(error: unknown): void;
}

/** Has chats read in the background, so that a query has little to catch up on. With no changes it holds no timer. */
export class Upkeep {
  readonly #source: Source;
  readonly #chores: Chores;
  readonly #changed = new Map<string, { row: Row | null; dueAt: number; latestAt: number }>();
  /** Set by a complete list, which says that nothing else exists. */
  #listed = false;
  #lastChangeAt = Number.NEGATIVE_INFINITY;
  #sliceStart = 0;
  #hurrying = 0;
  #resting = new AbortController();
  #timer: NodeJS.Timeout | undefined;
  #unwatch: Cancel | undefined;
  #closed = false;

  constructor(source: Source, chores: Chores) {
    this.#source = source;
    this.#chores = chores;
  }

  start(): void {
    this.#schedule(tickMs);
  }

  /** Runs work that somebody waits for. Meanwhile nothing rests. */
  async hurry<T>(work: () => Promise<T>): Promise<T> {
    this.#hurrying++;
    this.#resting.abort();
    try {
      return await work();
    } finally {
      this.#hurrying--;
    }
  }

  /** Await it between small pieces of work. */
  async pause(): Promise<void> {
    const now = performance.now();
    const workedMs = now - this.#sliceStart;
    if (workedMs < sliceMs) return;
    if (this.#hurrying > 0 || now - this.#lastChangeAt > busyMs) {
      await setImmediate();
    } else {
      this.#resting = new AbortController();
      await sleep(Math.min(maxRestMs, workedMs * restFactor), null, { signal: this.#resting.signal }).catch(() => {});
    }
    this.#sliceStart = performance.now();
  }

  close(): void {
    this.#closed = true;
    this.#hurrying++;
    this.#resting.abort();
    this.#unwatch?.();
    clearTimeout(this.#timer);
  }

  #receive(update: RowsUpdate): void {
    if (update.kind === "failed") {
      this.#unwatch = undefined;
      if (update.error.code !== "closed") this.#schedule(retryMs);
      return;
    }
    const now = performance.now();
    if (update.kind === "list") this.#listed = true;
    else this.#lastChangeAt = now;
    for (const row of update.rows) this.#note(row.address, row, now);
    for (const address of update.kind === "change" ? update.removed : []) this.#note(address, null, now);
    this.#schedule(tickMs);
  }

  #note(address: string, row: Row | null, now: number): void {
    const latestAt = this.#changed.get(address)?.latestAt ?? now + patienceMs;
    // A peer's chat can be deleted without warning, and its figures must have been taken by then.
    const pressing = !row || (!isOwn(address) && row.status !== "running" && tokenCount(row.usage) > 0);
    this.#changed.set(address, { row, latestAt, dueAt: pressing ? now : Math.min(latestAt, now + quietMs) });
  }

  #schedule(delayMs: number): void {
    if (!this.#closed) this.#timer ??= setTimeout(() => void this.#tick(), delayMs).unref();
  }

  async #tick(): Promise<void> {
    let delayMs = tickMs;
    try {
      this.#unwatch ??= this.#source.watch((update) => this.#receive(update));
      await this.#work();
    } catch (error) {
      if (!this.#closed) this.#chores.failed(error);
      delayMs = retryMs;
    }
    this.#timer = undefined;
    if (this.#changed.size > 0 || this.#listed) this.#schedule(delayMs);
  }

  async #work(): Promise<void> {
    this.#sliceStart = performance.now();
    if (this.#listed) {
      const known = await this.#chores.known();
      this.#listed = false;
      for (const address of known) if (!this.#changed.has(address)) this.#note(address, null, this.#sliceStart);
    }
    const now = performance.now();
    const due = [...this.#changed].filter(([, { dueAt }]) => dueAt <= now);
    for (const [address] of due) {
      const row = this.#changed.get(address)?.row ?? null;
      this.#changed.delete(address);
      await this.#chores.refresh(address, row);
      await this.pause();
    }
    if (due.length > 0) await this.#chores.tidy();
  }
}
