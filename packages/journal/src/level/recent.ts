import type { StoredRow, Verdict } from "#core";
import { receiptId } from "../draft.ts";
import type { Change, Receipt } from "../store.ts";
import { EchoWindow } from "./echo-window.ts";
import { Tail } from "./tail.ts";

/** What the commit log holds: everything since the last checkpoint, kept in memory for reading. */
export class Recent {
  /** By id. Null for a session that was removed. */
  readonly rows = new Map<string, StoredRow | null>();
  /** By generation, as are tombstones. */
  readonly tails = new Map<string, Tail>();
  readonly tombstones = new Map<string, Verdict>();
  readonly receipts = new Map<string, Receipt>();
  /** Commits that were lost without a trace of what they touched, by their first number. */
  readonly losses = new Map<number, string>();
  readonly echoes = new EchoWindow();
  /** The log's keys. */
  readonly commitKeys: string[] = [];
  lastCommit = 0;
  bytes = 0;
  readonly #ripe = new Set<Tail>();

  get isEmpty(): boolean {
    return this.rows.size === 0 && this.losses.size === 0;
  }

  logged(key: string, number: number, bytes: number, ids: ReadonlySet<string>): void {
    this.commitKeys.push(key);
    this.lastCommit = number;
    this.bytes += bytes;
    this.echoes.add(number, bytes, ids);
  }

  apply(change: Change): void {
    if (change.kind === "remove") {
      this.rows.set(change.id, null);
      this.tails.delete(change.generation);
      this.tombstones.set(change.generation, change.tombstone);
      return;
    }
    const { id, generation } = change.row;
    this.rows.set(id, change.row);
    if (change.kind === "put") return;
    let tail = this.tails.get(generation);
    if (!tail) {
      tail = new Tail();
      this.tails.set(generation, tail);
    }
    for (const piece of change.pieces) tail.add(piece);
    if (tail.ripe) this.#ripe.add(tail);
    for (const receipt of change.receipts) this.receipts.set(receiptId(generation, receipt.key), receipt);
  }

  /** Compresses the tails that have grown enough. */
  seal(): void {
    for (const tail of this.#ripe) tail.seal();
    this.#ripe.clear();
  }
}
