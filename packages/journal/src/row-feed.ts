import {
  AfterseqError,
  type Cancel,
  Listeners,
  Pacer,
  type Row,
  type RowsUpdate,
  RowTable,
  type Runtime,
  rowPauseMs,
  type StoredRow,
} from "#core";

/** The watches of a journal. */
export class RowFeed {
  readonly #pacer: Pacer;
  readonly #list: (prefix: string) => Promise<Row[]>;
  readonly #present: (row: StoredRow) => Row;
  readonly #watchers = new Listeners<RowsUpdate | "relist">();
  #changed = new Map<string, StoredRow | null>();

  constructor(runtime: Runtime, list: (prefix: string) => Promise<Row[]>, present: (row: StoredRow) => Row) {
    this.#pacer = new Pacer(runtime, () => rowPauseMs(this.#report()));
    this.#list = list;
    this.#present = present;
  }

  watch(listener: (update: RowsUpdate) => void, prefix: string): Cancel {
    /** Changes that came while the list was being read. Undefined when none is. */
    let held: RowsUpdate[] | undefined;
    const relist = async (): Promise<void> => {
      const mine: RowsUpdate[] = [];
      held = mine;
      const first = await this.#list(prefix).then(
        (rows): RowsUpdate => ({ kind: "list", rows }),
        (error): RowsUpdate => ({ kind: "failed", error: AfterseqError.from(error) }),
      );
      if (held !== mine) return;
      // Older changes must not follow the list on their own, or they would take a row backwards.
      this.#report();
      held = undefined;
      receive(first.kind === "list" ? applied([first, ...mine]) : first);
    };
    const receive = (update: RowsUpdate | "relist"): void => {
      if (update === "relist") {
        void relist();
      } else if (held && update.kind !== "failed") {
        held.push(update);
      } else {
        if (update.kind === "failed") cancel();
        listener(update);
      }
    };
    const unsubscribe = this.#watchers.add(receive);
    const cancel = (): void => {
      held = undefined;
      unsubscribe();
    };
    void relist();
    return cancel;
  }

  changed(id: string, row: StoredRow | null): void {
    if (this.#watchers.size > 0) this.#changed.set(id, row);
    // An older change that is waiting out the pause would reach the next watcher, after its list.
    else this.#changed.delete(id);
  }

  /** Reports what has changed: now, or at the end of the present pause. */
  flush(): void {
    this.#pacer.run();
  }

  allChanged(): void {
    this.#changed.clear();
    this.#watchers.emit("relist");
  }

  end(error: AfterseqError): void {
    this.#pacer.cancel();
    this.#report();
    this.#watchers.emit({ kind: "failed", error });
  }

  /** Gives the number of rows. */
  #report(): number {
    if (this.#changed.size === 0) return 0;
    const rows: Row[] = [];
    const removed: string[] = [];
    for (const [id, row] of this.#changed) {
      if (row) rows.push(this.#present(row));
      else removed.push(id);
    }
    this.#changed = new Map();
    this.#watchers.emit({ kind: "change", rows, removed });
    return rows.length + removed.length;
  }
}

function applied(updates: RowsUpdate[]): RowsUpdate {
  const table = new RowTable();
  for (const update of updates) table.apply(update);
  return { kind: "list", rows: [...table.rows.values()] };
}
