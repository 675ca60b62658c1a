import {
  AfterseqError,
  type Birth,
  type Block,
  type Cursor,
  copyRow,
  emptyRow,
  foldRow,
  headOf,
  keepShape,
  notFound,
  type StoredRow,
  sameCursor,
  type Verdict,
} from "#core";
import type { Append } from "./append.ts";
import type { Change, Receipt } from "./store.ts";

export const receiptId = (generation: string, key: string): string => `${generation}/${key}`;

/** An arrival that has received nothing for this long no longer keeps its id from other sessions. */
const abandonedMs = 60 * 60 * 1000;

/** The holder counts as well as the epoch, since a database that was restored gives out its epochs again. */
export interface Claim {
  epoch: number;
  holder: string;
}

export function holds({ lease }: StoredRow, { epoch, holder }: Claim): boolean {
  return lease?.epoch === epoch && lease.holder === holder;
}

export function checkNotFrozen({ id, movingTo }: StoredRow): void {
  if (movingTo === undefined) return;
  const advice = "Repeat `afterseq move` to finish that, or add --cancel to call it off.";
  throw new AfterseqError("conflict", `Session "${id}" is moving to another host. ${advice}`);
}

function checkHead(row: StoredRow, ifCursor: Cursor | undefined): void {
  if (!ifCursor || sameCursor(ifCursor, headOf(row))) return;
  throw new AfterseqError(
    "conflict",
    `Session "${row.id}" is at seq ${row.lastSeq}, not at the cursor that was given.`,
  );
}

/**
 * Decides the writes of one commit, in order, each seeing those before it. It does no I/O, and a write that it refuses
 * leaves no trace.
 */
export class Draft {
  readonly changes: Change[] = [];
  readonly #rows: Map<string, StoredRow | undefined>;
  readonly #receipts: Map<string, Receipt | "damaged" | undefined>;
  /** Each session's appends are gathered in one change. */
  readonly #appends = new Map<string, Extract<Change, { kind: "append" }>>();
  readonly now: number;

  /** The maps hold what the store has for every id and key that the writes name. */
  constructor(
    rows: Map<string, StoredRow | undefined>,
    receipts: Map<string, Receipt | "damaged" | undefined>,
    now: number,
  ) {
    this.#rows = rows;
    this.#receipts = receipts;
    this.now = now;
  }

  create(birth: Birth): StoredRow {
    this.vacate(birth.id);
    return this.put(emptyRow(birth));
  }

  /** Refuses an id that is in use. An arrival that was given up long ago makes way. */
  vacate(id: string): void {
    const row = this.#rows.get(id);
    if (!row) return;
    if (row.arrivingFrom === undefined) {
      throw new AfterseqError("exists", `There is already a session "${id}". Choose another id, or remove it first.`);
    }
    if (this.now - row.updatedAt < abandonedMs) {
      throw new AfterseqError("exists", `A session "${id}" is moving here. Choose another id, or cancel that move.`);
    }
    this.bury(id, row.generation, { kind: "moved", hostId: row.arrivingFrom, moves: (row.moves ?? 1) - 1 });
  }

  append(append: Append): Cursor {
    const { request, events, claim } = append;
    const { address: id, generation, key, ifCursor } = request;
    const before = this.fenced(id, generation);
    if (claim && !holds(before, claim)) {
      throw new AfterseqError("conflict", `This host no longer holds the lease on "${id}".`);
    }
    const content = key === undefined ? 0 : append.content;
    const earlier = key === undefined ? undefined : this.#receipts.get(receiptId(generation, key));
    if (earlier === "damaged" || before.damagedAt !== null) {
      throw new AfterseqError(
        "damaged",
        `Session "${id}" is damaged, and takes no more records. Run \`afterseq verify\`.`,
      );
    }
    if (earlier?.content === content) return earlier.head;
    if (earlier) throw new AfterseqError("conflict", `The key "${key}" was already used for other events.`);
    const start = headOf(before);
    checkHead(before, ifCursor);
    checkNotFrozen(before);
    if (events.length === 0) return start;

    const pieces = append.placeAfter(start);
    const head = pieces.at(-1)?.end ?? start;
    const change = this.#appendTo(before);
    let index = 0;
    for (const event of events) foldRow(change.row, append.timeOf(index++), event);
    change.row.digest = head.digest;
    // Most changes have one piece, and pushing to an empty array makes room for seventeen.
    if (change.pieces.length === 0) change.pieces = pieces;
    else for (const piece of pieces) change.pieces.push(piece);
    if (key !== undefined) {
      const receipt = { key, content, head };
      change.receipts.push(receipt);
      this.#receipts.set(receiptId(generation, key), receipt);
    }
    return head;
  }

  /** Adds blocks and receipts that were made on another host. Only the head of the row follows them. */
  receive(before: StoredRow, blocks: readonly Block[], receipts: readonly Receipt[]): Cursor {
    const change = this.#appendTo(before);
    const head = blocks.at(-1)?.end ?? headOf(before);
    Object.assign(change.row, { lastSeq: head.seq, digest: head.digest, updatedAt: this.now });
    for (const block of blocks) change.pieces.push(block);
    for (const receipt of receipts) change.receipts.push(receipt);
    return head;
  }

  remove(id: string, generation: string, ifCursor?: Cursor): void {
    const row = this.fenced(id, generation);
    checkHead(row, ifCursor);
    this.bury(id, generation, row.moves ? { kind: "deleted", moves: row.moves } : { kind: "deleted" });
  }

  bury(id: string, generation: string, tombstone: Verdict): void {
    this.#rows.set(id, undefined);
    this.#appends.delete(id);
    this.changes.push({ kind: "remove", id, generation, tombstone });
  }

  markDamaged(id: string, generation: string, seq: number): void {
    const row = this.fenced(id, generation);
    if (row.damagedAt === null || seq < row.damagedAt) this.put({ ...row, damagedAt: seq });
  }

  /** The row under `id` at this point of the commit, arriving or not. */
  row(id: string): StoredRow | undefined {
    return this.#rows.get(id);
  }

  fenced(id: string, generation: string): StoredRow {
    const row = this.#rows.get(id);
    if (!row || row.arrivingFrom !== undefined) throw notFound(id);
    if (row.generation !== generation) {
      throw new AfterseqError(
        "history_ended",
        `Session "${id}" was replaced by another of the same id. Open it again.`,
      );
    }
    return row;
  }

  put(row: StoredRow): StoredRow {
    this.#rows.set(row.id, row);
    this.#appends.delete(row.id);
    this.changes.push({ kind: "put", row });
    return row;
  }

  #appendTo(before: StoredRow): Extract<Change, { kind: "append" }> {
    let change = this.#appends.get(before.id);
    if (!change) {
      // A copy, because readers hold the stored row and must not see this commit before it is on disk.
      change = { kind: "append", row: copyRow(before), pieces: [], receipts: [] };
      this.#rows.set(before.id, change.row);
      this.#appends.set(before.id, change);
      this.changes.push(change);
    }
    return change;
  }
}

keepShape(new Draft(new Map(), new Map(), 0));
