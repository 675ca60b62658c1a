import {
  AfterseqError,
  type AttachRequest,
  type Cursor,
  type Delivery,
  hasCode,
  headOf,
  limits,
  notFound,
  type Page,
  type PageRequest,
  type Verdict,
  verdictError,
} from "#core";
import { type DamageReport, History } from "./history.ts";
import type { Store } from "./store.ts";

/** Finds the history that a cursor names, or gives the verdict on it. */
export class Reader {
  readonly #store: Store;
  readonly #report: DamageReport;

  constructor(store: Store, report: DamageReport) {
    this.#store = store;
    this.#report = report;
  }

  async history(id: string): Promise<History> {
    const [row] = await this.#store.rows([id]);
    if (!row) throw notFound(id);
    return new History(this.#store, row, this.#report);
  }

  /** What an attach at `cursor` gets next. `judged` says that the cursor is known to be on its generation's history. */
  deliver({ address, cursor, newest }: AttachRequest, judged: boolean): Promise<Delivery> {
    return this.#read<Delivery>(
      address,
      cursor.generation,
      (verdict) => ({ kind: "verdict", verdict }),
      async (history) => {
        const { row } = history;
        // A copy past the damage may be the only whole one, so its keeper is told. A plain reader may go on.
        if (newest && row.damagedAt !== null && row.damagedAt <= cursor.seq)
          return { kind: "verdict", verdict: { kind: "damaged" } };
        const verdict = judged ? undefined : await history.judge(cursor);
        if (verdict) return { kind: "verdict", verdict };
        const jumps = newest && row.damagedAt === null && row.lastSeq - cursor.seq > limits.blockRecords;
        const page = await (jumps ? history.before(headOf(row), cursor.seq) : history.after(cursor));
        return { kind: "page", page, caughtUp: page.end.seq === row.lastSeq };
      },
    );
  }

  page({ address, before, afterSeq = 0, records }: PageRequest): Promise<Page> {
    return this.#read(address, before.generation, refuse(address), async (history) => {
      const verdict = await history.judge(before);
      if (verdict) throw verdictError(address, verdict);
      return history.before(before, afterSeq, records);
    });
  }

  locate(id: string, generation: string, seq: number): Promise<Cursor> {
    return this.#read(id, generation, refuse(id), (history) => {
      const { lastSeq } = history.row;
      if (seq > lastSeq) throw new AfterseqError("invalid", `Session "${id}" ends at seq ${lastSeq}, before ${seq}.`);
      return history.cursorAt(seq);
    });
  }

  async #read<T>(
    id: string,
    generation: string,
    gone: (verdict: Verdict) => T,
    read: (history: History) => Promise<T>,
  ): Promise<T> {
    const [row] = await this.#store.rows([id]);
    if (row?.generation !== generation) return gone((await this.#store.tombstone(generation)) ?? { kind: "unknown" });
    let gap = false;
    const history = new History(this.#store, row, (damaged, seq) => {
      gap = true;
      this.#report(damaged, seq);
    });
    const reading = read(history);
    await reading.catch((error) => (hasCode(error, "damaged") ? undefined : Promise.reject(error)));
    // A session that is deleted under a reader leaves a gap too, and that is no damage.
    const tombstone = gap ? await this.#store.tombstone(generation) : undefined;
    return tombstone ? gone(tombstone) : reading;
  }
}

function refuse(address: string): (verdict: Verdict) => never {
  return (verdict) => {
    throw verdictError(address, verdict);
  };
}
