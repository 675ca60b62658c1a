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
  sameCursor,
  type Verdict,
  verdictError,
} from "#core";
import { type DamageReport, History } from "./history.ts";
import type { Records } from "./store.ts";

/** Finds the history that a cursor names, or gives the verdict on it. */
export class Reader {
  readonly #store: Records;
  readonly #report: DamageReport;

  constructor(store: Records, report: DamageReport) {
    this.#store = store;
    this.#report = report;
  }

  async history(id: string): Promise<History> {
    const [row] = await this.#store.rows([id]);
    if (!row || row.arrivingFrom !== undefined) throw notFound(id);
    return new History(this.#store, row, this.#report);
  }

  /** What an attach at `cursor` gets next. `judged` says that the cursor was on its history a moment ago. */
  deliver({ address, cursor, newest }: AttachRequest, judged: boolean): Promise<Delivery> {
    return this.#read<Delivery>(
      address,
      cursor.generation,
      (verdict) => ({ kind: "verdict", verdict }),
      async (history, again) => {
        const { row } = history;
        // A copy past the damage may be the only whole one, so its keeper is told. A plain reader may go on.
        if (newest && row.damagedAt !== null && row.damagedAt <= cursor.seq)
          return { kind: "verdict", verdict: { kind: "damaged" } };
        const jumps = newest && row.damagedAt === null && row.lastSeq - cursor.seq > limits.blockRecords;
        // A database can fail over between two pulls. A page that joins the cursor proves it; anything else is judged.
        const proven = judged && !again && !jumps && (cursor.seq < row.lastSeq || sameCursor(cursor, headOf(row)));
        const verdict = proven ? undefined : await history.judge(cursor);
        if (verdict) return { kind: "verdict", verdict };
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

  /** What a mover takes next: a page after `cursor`. */
  after(id: string, cursor: Cursor): Promise<Page> {
    return this.#read(id, cursor.generation, refuse(id), async (history) => {
      const verdict = await history.judge(cursor);
      if (verdict) throw verdictError(id, verdict);
      return history.after(cursor);
    });
  }

  /**
   * A session that is removed or restored under a reader leaves a gap too, and that is no damage. So a read that meets
   * a gap is made `again` from the row, and only then is the gap reported.
   */
  async #read<T>(
    id: string,
    generation: string,
    gone: (verdict: Verdict) => T,
    read: (history: History, again: boolean) => Promise<T>,
    again = false,
  ): Promise<T> {
    const [row] = await this.#store.rows([id]);
    if (row?.generation !== generation) return gone((await this.#store.tombstone(generation)) ?? { kind: "unknown" });
    if (row.arrivingFrom !== undefined) return gone({ kind: "moved", hostId: row.arrivingFrom });
    let gapAt: number | undefined;
    const history = new History(this.#store, row, (_, seq) => {
      gapAt = seq;
    });
    const reading = read(history, again);
    await reading.catch((error) => (hasCode(error, "damaged") ? undefined : Promise.reject(error)));
    if (gapAt === undefined) return reading;
    if (!again) return this.#read(id, generation, gone, read, true);
    const tombstone = await this.#store.tombstone(generation);
    if (tombstone) return gone(tombstone);
    this.#report(row, gapAt);
    return reading;
  }
}

function refuse(address: string): (verdict: Verdict) => never {
  return (verdict) => {
    throw verdictError(address, verdict);
  };
}
