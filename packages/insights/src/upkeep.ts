import type { Cancel, Row, RowsUpdate, Source } from "#core";
import { isOwn } from "./reading.ts";
import { tokenCount } from "./usage/log.ts";

/** A chat is read once it has been quiet this long, or has been busy for `patienceMs`. */
const quietMs = 1000;
const patienceMs = 30_000;
const tickMs = 100;
const retryMs = 10_000;

interface Chores {
  /** Awaited before each piece of work. */
  pause(): Promise<void>;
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

  close(): void {
    this.#closed = true;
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
    for (const row of update.rows) this.#note(row.address, row, now);
    for (const address of update.kind === "change" ? update.removed : []) this.#note(address, null, now);
    this.#schedule(tickMs);
  }

  #note(address: string, row: Row | null, now: number): void {
    const latestAt = this.#changed.get(address)?.latestAt ?? now + patienceMs;
    // A peer's chat can be deleted without warning, and its figures must have been taken by then.
    const pressing = !row || (row.status !== "running" && tokenCount(row.usage) > 0 && !isOwn(address));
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
    if (this.#listed) {
      const known = await this.#chores.known();
      this.#listed = false;
      for (const address of known) if (!this.#changed.has(address)) this.#note(address, null, performance.now());
    }
    const now = performance.now();
    const due: string[] = [];
    for (const [address, { dueAt }] of this.#changed) if (dueAt <= now) due.push(address);
    for (const address of due) {
      await this.#chores.pause();
      const row = this.#changed.get(address)?.row ?? null;
      this.#changed.delete(address);
      await this.#chores.refresh(address, row);
    }
    if (due.length > 0) await this.#chores.tidy();
  }
}
