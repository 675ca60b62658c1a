import { type Block, type Cursor, type Page, recordsOf, type SessionRecord } from "#core";

type Cut = Pick<Block, "start" | "rawBytes">;

/** The records that a view holds: one unbroken run. Callers check that a page joins before they add it. */
export class Window {
  end: Cursor;
  /** Replaced, never changed, once it has been handed out. */
  #records: SessionRecord[] = [];
  #shared = false;
  /** The places where it can be cut, oldest first. The first is its start. */
  #cuts: Cut[] = [];
  /** The size of its records before compression. */
  rawBytes = 0;

  constructor(end: Cursor) {
    this.end = end;
  }

  get start(): Cursor {
    return this.#cuts[0]?.start ?? this.end;
  }

  get size(): number {
    return this.#records.length;
  }

  get records(): readonly SessionRecord[] {
    this.#shared = true;
    return this.#records;
  }

  append(page: Page): void {
    const records = recordsOf(page);
    if (this.#shared) this.#records = this.#records.concat(records);
    else for (const record of records) this.#records.push(record);
    this.#shared = false;
    for (const cut of this.#count(page.blocks)) this.#cuts.push(cut);
    this.end = page.end;
  }

  prepend(blocks: readonly Block[]): void {
    this.#records = recordsOf({ blocks }).concat(this.#records);
    this.#cuts = this.#count(blocks).concat(this.#cuts);
  }

  /** Drops its oldest blocks, as long as `count` records or `rawBytes` are left. */
  shrink(count: number, rawBytes: number): void {
    let keptBytes = 0;
    const index = this.#cuts.findLastIndex((cut) => {
      keptBytes += cut.rawBytes;
      return this.end.seq - cut.start.seq >= count || keptBytes >= rawBytes;
    });
    if (index <= 0) return;
    this.#cuts = this.#cuts.slice(index);
    this.rawBytes = keptBytes;
    this.#records = this.#records.slice(this.start.seq - this.end.seq);
  }

  /** Puts a record in the place of its stub. */
  replace(record: SessionRecord): void {
    const index = record.seq - this.start.seq - 1;
    if (index >= 0 && index < this.size) this.#records = this.#records.with(index, record);
  }

  /** The place at `seq`, if a block ends there. */
  cutAt(seq: number): Cursor | undefined {
    return seq === this.end.seq ? this.end : this.#cuts.find(({ start }) => start.seq === seq)?.start;
  }

  #count(blocks: readonly Block[]): Cut[] {
    for (const { rawBytes } of blocks) this.rawBytes += rawBytes;
    return blocks.map(({ start, rawBytes }) => ({ start, rawBytes }));
  }
}
