import type { ChunkForm, EventsJson, StoredRow, Verdict } from "#core";
import { receiptId } from "../draft.ts";
import { isRun } from "../pieces.ts";
import { beginsArrival, type Change, type Receipt } from "../store.ts";
import { EchoWindow } from "./echo-window.ts";
import { Tail } from "./tail.ts";

/** What the commit log holds: everything since the last checkpoint, kept in memory for reading. */
export class Recent {
  /** By id. Null for a session that was removed. */
  readonly rows = new Map<string, StoredRow | null>();
  /** By generation, as are tombstones, which are null where the generation has come back. */
  readonly tails = new Map<string, Tail>();
  readonly tombstones = new Map<string, Verdict | null>();
  readonly receipts = new Map<string, Receipt>();
  readonly echoes: EchoWindow;
  commitCount = 0;
  /** Whether it was read back from the log. After a failed sync, the system can show bytes that it will never store. */
  replayed = false;
  lastCommit: number;
  bytes = 0;
  /** How much of `bytes` came as blocks. */
  sealedBytes = 0;
  /** What its small appends take in memory, as JSON that is held parsed. */
  heldChars = 0;
  readonly #ripe = new Set<Tail>();
  readonly #forms = new Set<ChunkForm>();

  constructor(lastCommit: number, echoes = new EchoWindow()) {
    this.lastCommit = lastCommit;
    this.echoes = echoes;
  }

  get isEmpty(): boolean {
    return this.rows.size === 0 && this.commitCount === 0;
  }

  get hasRipe(): boolean {
    return this.#ripe.size > 0;
  }

  logged(number: number, bytes: number, ids: ReadonlySet<string>): void {
    this.commitCount += 1;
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
    if (beginsArrival(change)) this.tombstones.set(generation, null);
    if (change.kind === "put") return;
    for (const receipt of change.receipts) this.receipts.set(receiptId(generation, receipt.key), receipt);
    if (change.pieces.length === 0) return;
    let tail = this.tails.get(generation);
    if (!tail) {
      tail = new Tail();
      this.tails.set(generation, tail);
    }
    for (const piece of change.pieces) {
      tail.add(piece);
      if (isRun(piece)) this.heldChars += this.#charsOf(piece.json);
      else this.sealedBytes += piece.bytes.length;
    }
    if (tail.ripe) this.#ripe.add(tail);
  }

  /** A chunk's text alone takes far less than parsed JSON, and a new form far more. */
  #charsOf(json: EventsJson): number {
    if (typeof json === "string") return json.length;
    if (this.#forms.has(json.form)) return json.text.length / 4;
    this.#forms.add(json.form);
    return 4 * json.length;
  }

  /** Compresses the tails that have grown enough. */
  seal(): void {
    for (const tail of this.#ripe) tail.seal();
    this.#ripe.clear();
  }
}
