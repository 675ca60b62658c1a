import {
  AfterseqError,
  type Cancel,
  Listeners,
  newestFirst,
  Pacer,
  type Row,
  type RowsUpdate,
  type Runtime,
  rowPauseMs,
} from "#core";

/** The rows of a mux. Each is made when someone asks, and only if something at its address has changed. */
export class RowList {
  readonly #runtime: Runtime;
  readonly #rowsAt: (address: string) => Row[];
  /** A session's row, and those of what it has set aside. */
  readonly #byAddress = new Map<string, Row[]>();
  readonly #outdated = new Set<string>();
  readonly #unreported = new Map<string, Row | null>();
  readonly #watchers = new Listeners<RowsUpdate>();
  #sorted: readonly Row[] | undefined;
  readonly #pacer: Pacer;
  #scheduled = false;
  #closed = false;

  constructor(runtime: Runtime, rowsAt: (address: string) => Row[]) {
    this.#runtime = runtime;
    this.#rowsAt = rowsAt;
    this.#pacer = new Pacer(runtime, () => rowPauseMs(this.#report()));
  }

  changed(address: string): void {
    this.#outdated.add(address);
    if (this.#watchers.size === 0 || this.#scheduled) return;
    this.#scheduled = true;
    this.#runtime.soon(() => {
      this.#scheduled = false;
      this.#pacer.run();
    });
  }

  /** Newest first. The same array until something changes. */
  all(): readonly Row[] {
    this.#refresh();
    this.#sorted ??= [...this.#byAddress.values()].flat().sort(newestFirst);
    return this.#sorted;
  }

  watch(listener: (update: RowsUpdate) => void): Cancel {
    let listed = false;
    let cancelled = false;
    const stop = this.#watchers.add((update) => {
      if (listed || update.kind === "failed") listener(update);
    });
    this.#runtime.soon(() => {
      listed = true;
      if (!cancelled) listener({ kind: "list", rows: this.all() });
    });
    return () => {
      cancelled = true;
      stop();
    };
  }

  close(): void {
    this.#closed = true;
    this.#pacer.cancel();
    this.#watchers.emit({ kind: "failed", error: new AfterseqError("closed", "The mux is closed.") });
  }

  #refresh(): void {
    // Kept past its watchers, a change would be outdated by the time that the next one got it.
    if (this.#watchers.size === 0) this.#unreported.clear();
    for (const address of this.#outdated) {
      const rows = this.#rowsAt(address);
      if (this.#watchers.size > 0) {
        for (const old of this.#byAddress.get(address) ?? []) {
          // What was set aside may have become a rescued copy in its own right, under the same address.
          if (old.address === address || !this.#byAddress.has(old.address)) this.#unreported.set(old.address, null);
        }
        for (const row of rows) this.#unreported.set(row.address, row);
      }
      if (rows.length > 0) this.#byAddress.set(address, rows);
      else this.#byAddress.delete(address);
      this.#sorted = undefined;
    }
    this.#outdated.clear();
  }

  /** Gives the number of rows. */
  #report(): number {
    this.#refresh();
    if (this.#unreported.size === 0 || this.#closed) return 0;
    const changes = [...this.#unreported];
    this.#unreported.clear();
    const rows = changes.flatMap(([, row]) => (row ? [row] : []));
    this.#watchers.emit({ kind: "change", rows, removed: changes.flatMap(([address, row]) => (row ? [] : [address])) });
    return changes.length;
  }
}
