import {
  AfterseqError,
  type AppendRequest,
  type Birth,
  type Cursor,
  checksum,
  emptyRow,
  foldRow,
  headOf,
  limits,
  nextDigest,
  notFound,
  type SessionEvent,
  type StoredRow,
  sameCursor,
  sealBlocks,
} from "#core";
import type { Change, Piece, Receipt } from "./store.ts";

export const receiptId = (generation: string, key: string): string => `${generation}/${key}`;

/** An append of this many events, or this much text, is sealed at once. */
const sealedRecords = limits.blockRecords / 4;
const sealedChars = limits.blockRawBytes / 4;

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
  readonly #now: number;

  /** The maps hold what the store has for every id and key that the writes name. */
  constructor(
    rows: Map<string, StoredRow | undefined>,
    receipts: Map<string, Receipt | "damaged" | undefined>,
    now: number,
  ) {
    this.#rows = rows;
    this.#receipts = receipts;
    this.#now = now;
  }

  create(birth: Birth): StoredRow {
    if (this.#rows.get(birth.id)) {
      throw new AfterseqError(
        "exists",
        `There is already a session "${birth.id}". Choose another id, or remove it first.`,
      );
    }
    return this.#put(emptyRow(birth));
  }

  append(request: AppendRequest, events: SessionEvent[]): Cursor {
    const { address: id, generation, key, ifCursor } = request;
    const before = this.#fenced(id, generation);
    const content = key === undefined ? 0 : checksum(events);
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
    if (ifCursor && !sameCursor(ifCursor, start)) {
      throw new AfterseqError("conflict", `Session "${id}" is at seq ${start.seq}, not at the cursor that was given.`);
    }
    if (events.length === 0) return start;

    const pieces = this.#piecesOf(start, request, events);
    const head = pieces.at(-1)?.end ?? start;
    const change = this.#appendTo(before);
    events.forEach((event, i) => {
      foldRow(change.row, request.times?.[i] ?? this.#now, event);
    });
    change.row.digest = head.digest;
    for (const piece of pieces) change.pieces.push(piece);
    if (key !== undefined) {
      const receipt = { key, content, head };
      change.receipts.push(receipt);
      this.#receipts.set(receiptId(generation, key), receipt);
    }
    return head;
  }

  remove(id: string, generation: string): void {
    this.#fenced(id, generation);
    this.#rows.set(id, undefined);
    this.#appends.delete(id);
    this.changes.push({ kind: "remove", id, generation, tombstone: { kind: "deleted" } });
  }

  markDamaged(id: string, generation: string, seq: number): void {
    const row = this.#fenced(id, generation);
    if (row.damagedAt === null || seq < row.damagedAt) this.#put({ ...row, damagedAt: seq });
  }

  #piecesOf(start: Cursor, { json, times }: AppendRequest, events: SessionEvent[]): Piece[] {
    const at = this.#now;
    if (times || events.length >= sealedRecords || json.length >= sealedChars) {
      return sealBlocks(
        start,
        events.map((event, i) => ({ seq: start.seq + i + 1, at: times?.[i] ?? at, event })),
      );
    }
    let { digest } = start;
    for (const event of events) digest = nextDigest(digest, at, event);
    return [{ start, end: { generation: start.generation, seq: start.seq + events.length, digest }, at, json }];
  }

  #fenced(id: string, generation: string): StoredRow {
    const row = this.#rows.get(id);
    if (!row) throw notFound(id);
    if (row.generation !== generation) {
      throw new AfterseqError(
        "history_ended",
        `Session "${id}" was replaced by another of the same id. Open it again.`,
      );
    }
    return row;
  }

  #put(row: StoredRow): StoredRow {
    this.#rows.set(row.id, row);
    this.#appends.delete(row.id);
    this.changes.push({ kind: "put", row });
    return row;
  }

  #appendTo(before: StoredRow): Extract<Change, { kind: "append" }> {
    let change = this.#appends.get(before.id);
    if (!change) {
      // A copy, because readers hold the stored row and must not see this commit before it is on disk.
      change = { kind: "append", row: { ...before }, pieces: [], receipts: [] };
      this.#rows.set(before.id, change.row);
      this.#appends.set(before.id, change);
      this.changes.push(change);
    }
    return change;
  }
}
