import {
  AfterseqError,
  type Cursor,
  encodeEvents,
  formatCursor,
  type Host,
  hasCode,
  headOf,
  type Row,
  recordsOf,
  type SessionEvent,
  type SessionRecord,
} from "#core";
import { collectGarbage, hugeChars } from "./garbage.ts";

/** An event on its way to the journal, and about how long it is as JSON. */
export interface Pending {
  at: number;
  event: SessionEvent;
  weight: number;
}

/** Big enough to make a sync cheap, and small enough that sealing it does not hold up the daemon. */
const batchWeight = 1024 * 1024;

/** Sees each record that somebody else appends, and says whether the events not yet landed still hold after it. */
type Tolerates = (record: SessionRecord, waiting: readonly Pending[]) => boolean;

/**
 * Appends a session's events in batches, each on the condition that the head is where the last one left it. That makes
 * a batch land once, whatever crashes or runs beside it. The next is gathered while one is on its way, so that reading
 * a file and writing the journal overlap.
 */
export class Batches {
  /** Set before the first `send`. The cursor is the head after the last batch that landed. */
  place: { row: Row; cursor: Cursor } | undefined;
  readonly #host: Host;
  readonly #tolerates: Tolerates;
  #gathered: Pending[] = [];
  #weight = 0;
  /** How many of the gathered events each file gave. */
  #shares = new Map<string, number>();
  #sending: Promise<void> = Promise.resolve();

  constructor(host: Host, tolerates: Tolerates) {
    this.#host = host;
    this.#tolerates = tolerates;
  }

  get full(): boolean {
    return this.#weight >= batchWeight;
  }

  open(row: Row): void {
    this.place = { row, cursor: headOf(row) };
  }

  add(path: string, events: readonly Pending[]): void {
    for (const pending of events) {
      this.#gathered.push(pending);
      this.#weight += pending.weight;
    }
    this.#shares.set(path, (this.#shares.get(path) ?? 0) + events.length);
  }

  /** Sends what is gathered, once the batch before it has landed. `landed` is told when this one has. */
  async send(landed: (path: string, records: number) => void): Promise<void> {
    const json = encodeEvents(this.#gathered.map(({ event }) => event));
    await this.#sending;
    const [batch, shares] = [this.#gathered, this.#shares];
    if (batch.length === 0) return;
    this.#gathered = [];
    this.#shares = new Map();
    this.#weight = 0;
    this.#sending = this.#append(batch, json).then(() => {
      for (const [path, records] of shares) landed(path, records);
    });
    // The next `send` or `settle` throws the failure.
    this.#sending.catch(() => {});
    // Two huge events are never under way together.
    if (json.length >= hugeChars) await this.#sending.then(collectGarbage);
  }

  settle(): Promise<void> {
    return this.#sending;
  }

  async #append(batch: Pending[], json: string): Promise<void> {
    const { place } = this;
    if (!place) throw new AfterseqError("internal", "There is no session to append to.");
    const { address, generation } = place.row;
    const times = batch.map(({ at }) => at);
    for (;;) {
      const ifCursor = place.cursor;
      try {
        place.cursor = await this.#host.source.append({ address, generation, json, times, ifCursor });
        return;
      } catch (error) {
        if (!hasCode(error, "conflict")) throw error;
        for await (const page of this.#host.handle(place.row).pages({ after: formatCursor(ifCursor) })) {
          const waiting = [...batch, ...this.#gathered];
          if (!recordsOf(page).every((record) => this.#tolerates(record, waiting))) throw new Overtaken(address);
          place.cursor = page.end;
        }
        if (place.cursor === ifCursor) throw error;
      }
    }
  }
}

/** Another import wrote to the session first. What is new has to be worked out again. */
export class Overtaken extends AfterseqError {
  readonly address: string;

  constructor(address: string) {
    super("conflict", `Another import is writing to "${address}".`);
    this.address = address;
  }
}

/** A session's records up to the head that `row` gives, a block at a time: a whole page of them would outlive the young heap. */
export async function* recordsThrough(host: Host, row: Row): AsyncGenerator<SessionRecord[]> {
  if (row.lastSeq === 0) return;
  for await (const { blocks } of host.handle(row).pages()) {
    for (const block of blocks) {
      yield recordsOf({ blocks: [block] }).filter(({ seq }) => seq <= row.lastSeq);
      if (block.end.seq >= row.lastSeq) return;
    }
  }
}
