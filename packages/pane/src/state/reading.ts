import {
  isObject,
  limits,
  type MessageItem,
  type SessionRecord,
  Transcript,
  type TranscriptItem,
  type View,
  type ViewSnapshot,
} from "afterseq/client";
import { Value } from "./value.ts";

export interface ReadingSnapshot extends Omit<ViewSnapshot, "records"> {
  items: readonly TranscriptItem[];
  /** Prompts that the host has, and has not started. */
  queued: readonly MessageItem[];
  /** The first record that `items` draws on, or 0. */
  firstSeq: number;
  /** Changes when `items` no longer goes on from what it was: another history, or a jump. */
  run: number;
}

/** How long folding may hold the page up, in each frame. */
const sliceMs = 6;
/** A transcript starts anew once it is this many records longer than its view's window. */
const surplusRecords = 50_000;

/** About as many items as fill a screen, and how long they have it to themselves before the rest is folded. */
const screenItems = 24;
const firstPaintMs = 150;

/** Where to start folding so as to fill the screen. A chunk mostly joins the item before it, and so does not count. */
function startOfLastScreen(records: readonly SessionRecord[]): SessionRecord | undefined {
  let items = 0;
  const start = records.findLast(({ event: { update } }, index) => {
    const kind = isObject(update) ? update.sessionUpdate : undefined;
    if (typeof kind !== "string" || !/_(chunk|update)$/.test(kind)) items += 1;
    return items >= screenItems || records.length - index >= 2 * limits.windowRecords;
  });
  return start ?? records[0];
}

/** A transcript, and how far into a view's records it has come. */
class Fold {
  readonly transcript = new Transcript();
  readonly firstSeq: number;
  #last: SessionRecord | undefined;

  constructor(first: SessionRecord | undefined) {
    this.firstSeq = first?.seq ?? 0;
    if (first) this.#add(first);
  }

  /** By identity: a view hands out the same objects for as long as its run is unbroken. */
  goesOnIn(records: readonly SessionRecord[]): boolean {
    return records[this.#indexIn(records)] === this.#last;
  }

  /** Folds on until `deadline`, and says whether it has reached the end. */
  advance(records: readonly SessionRecord[], deadline: number): boolean {
    for (let i = this.#indexIn(records) + 1, record = records[i]; record; record = records[++i]) {
      if (i % 128 === 0 && performance.now() > deadline) return false;
      this.#add(record);
    }
    return true;
  }

  #indexIn(records: readonly SessionRecord[]): number {
    return this.#last ? this.#last.seq - (records[0]?.seq ?? 0) : 0;
  }

  #add(record: SessionRecord): void {
    this.transcript.add(record);
    this.#last = record;
  }
}

/**
 * A view as transcript items, at most once a frame. New records are folded on. Older ones need a fold from the start,
 * which is made a slice at a time while the present one stays on the screen.
 */
export class Reading {
  readonly snapshot: Value<ReadingSnapshot>;
  readonly #view: View;
  #fold = new Fold(undefined);
  #refold: Fold | undefined;
  #run = 0;
  #frame: number | undefined;
  #painting: ReturnType<typeof setTimeout> | undefined;
  #loadingOlder = false;
  #closed = false;

  constructor(view: View) {
    this.#view = view;
    this.snapshot = new Value(this.#draw());
    view.subscribe(() => {
      // The first records do not wait for a frame.
      if (this.#fold.firstSeq === 0) this.snapshot.set(this.#draw());
      else this.#schedule();
    });
  }

  /** Reads back to `seq`. By default a quarter more, so that all the refolding stays in proportion to the chat. */
  async loadOlder(seq?: number): Promise<void> {
    if (this.#loadingOlder || this.#refold) return;
    const firstSeq = (): number => this.#view.getSnapshot().records[0]?.seq ?? 0;
    const wanted = seq ?? this.#fold.firstSeq - 1 - this.#view.getSnapshot().records.length / 4;
    this.#loadingOlder = true;
    this.#schedule();
    for (let before = Infinity; !this.#closed && firstSeq() > wanted && firstSeq() < before; ) {
      before = firstSeq();
      await this.#view.loadOlder();
      // Pages that are in memory come with no turn of the event loop between them.
      await new Promise((resolve) => setTimeout(resolve));
    }
    this.#loadingOlder = false;
    this.#schedule();
  }

  async loadStub(seq: number): Promise<void> {
    await this.#view.loadStub(seq);
    const { records } = this.#view.getSnapshot();
    this.#refold = new Fold(records[0]);
    this.#schedule();
  }

  close(): void {
    this.#closed = true;
    this.#view.close();
  }

  #schedule(): void {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = undefined;
      if (!this.#closed) this.snapshot.set(this.#draw());
    });
  }

  #draw(): ReadingSnapshot {
    const { records, ...view } = this.#view.getSnapshot();
    const deadline = performance.now() + sliceMs;
    let current = true;
    if (this.#fold.goesOnIn(records)) {
      current = this.#fold.advance(records, deadline);
    } else {
      this.#run += 1;
      this.#refold = undefined;
      this.#fold = new Fold(startOfLastScreen(records));
      this.#fold.advance(records, Infinity);
      clearTimeout(this.#painting);
      this.#painting = setTimeout(() => {
        this.#painting = undefined;
        this.#schedule();
      }, firstPaintMs);
    }
    const surplus = (records[0]?.seq ?? 0) - this.#fold.firstSeq;
    if (!this.#refold?.goesOnIn(records)) this.#refold = undefined;
    const settled = !this.#loadingOlder && this.#painting === undefined;
    if (settled && (surplus < 0 || surplus > surplusRecords)) this.#refold ??= new Fold(records[0]);
    if (this.#refold?.advance(records, deadline)) [this.#fold, this.#refold] = [this.#refold, undefined];
    if (!current || this.#refold) this.#schedule();

    const { firstSeq, transcript } = this.#fold;
    const behind = firstSeq > (records[0]?.seq ?? 0);
    return {
      ...view,
      freshness: current || view.freshness === "stale" ? view.freshness : "syncing",
      hasOlder: firstSeq === 0 ? view.hasOlder : firstSeq > 1,
      loading: view.loading || this.#loadingOlder || behind,
      items: [...transcript.items],
      queued: transcript.queued,
      firstSeq,
      run: this.#run,
    };
  }
}
