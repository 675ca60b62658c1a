import * as v from "valibot";
import type { Cursor } from "#core";
import { isRun } from "../pieces.ts";
import { beginsArrival, type Change, type Piece, sessionOf } from "../store.ts";
import type { Query } from "./database.ts";
import { bodyText, type Head, headNumbers } from "./heads.ts";
import { SqlArray } from "./sql-array.ts";
import { tailRow } from "./stored-pieces.ts";
import { extended, noTail, type TailText } from "./tail-text.ts";

/** One session of a commit. */
interface Part {
  readonly id: string;
  /** Its place in the commit. SQL counts from 1. */
  readonly owner: number;
  /** The head that it must still have. Undefined if it must not exist. */
  readonly before: Head | undefined;
  after: Head | undefined;
  /** The last head that it had. A removal can be of another generation, and the row then be put back. */
  last: Head | undefined;
}

interface Owned<T> {
  owner: number;
  end: Cursor;
  content: T;
}

const text = `select afterseq.commit(${Array.from({ length: 17 }, (_, i) => `$${i + 1}`)}) as lost`;
const Outcome = v.object({ lost: v.array(v.string()) });
/** Each commit copies a session's row, tail and all. Past this, a row of `tails` costs less. */
const keptTailChars = 1000;
/** A reader takes a whole row of `tails` for any record in it. */
const maxTailChars = 32 * 1024;

/** One commit, ready to send. */
export class CommitStatement {
  readonly writer: string;
  readonly parts: Part[];
  /** The tails that leave their sessions' rows. */
  readonly tails: Owned<string>[] = [];
  readonly #blocks: Owned<Uint8Array>[] = [];
  readonly #receipts: object[] = [];
  readonly #ends: object[] = [];
  readonly #values: unknown[];

  /** `heads` are what the sessions with these ids had when the changes were decided. */
  constructor(
    stamp: string,
    writer: string,
    ids: readonly string[],
    heads: readonly (Head | undefined)[],
    changes: readonly Change[],
  ) {
    this.writer = writer;
    this.parts = ids.map((id, i) => ({ id, owner: i + 1, before: heads[i], after: heads[i], last: heads[i] }));
    const byId = new Map<string, Part>();
    for (const part of this.parts) byId.set(part.id, part);
    for (const change of changes) {
      const part = byId.get(sessionOf(change));
      if (!part) throw new Error(`A commit changes "${sessionOf(change)}", which its basis lacks.`);
      if (change.kind === "remove") {
        const { generation, tombstone } = change;
        this.#ends.push({ owner: part.owner, generation, verdict: JSON.stringify(tombstone), moves: tombstone.moves });
        part.after = undefined;
      } else {
        const tail = part.last?.row.generation === change.row.generation ? part.last.tail : noTail;
        part.after = part.last = { stamp, row: change.row, tail: this.#take(part.owner, change, tail) };
      }
    }
    this.#values = [
      stamp,
      writer,
      ...sessionColumns(this.parts),
      ...pieceColumns(this.tails, (array, { content, end }) => array.text(tailRow(content, end))),
      ...pieceColumns(this.#blocks, (array, { content }) => array.bytes(content)),
      ...[this.#receipts, this.#ends].map((list) => (list.length > 0 ? JSON.stringify(list) : null)),
    ];
  }

  /** However often this is done, it lands once. Gives the sessions that it lost. */
  async send(query: Query): Promise<Set<string>> {
    return new Set((await query(Outcome, text, this.#values)).flatMap(({ lost }) => lost));
  }

  /** Gives the session's tail after the change. */
  #take(owner: number, change: Change, tail: TailText): TailText {
    if (change.kind === "append") {
      for (const { key, content, head } of change.receipts) this.#receipts.push({ owner, key, content, ...head });
      return this.#takePieces(owner, change.pieces, tail);
    }
    if (beginsArrival(change)) {
      this.#ends.push({ owner, generation: change.row.generation, moves: change.row.moves });
    }
    return tail;
  }

  #takePieces(owner: number, pieces: readonly Piece[], before: TailText): TailText {
    let tail = before;
    for (const piece of pieces) {
      if (tail.text && (!isRun(piece) || tail.text.length > maxTailChars)) {
        this.tails.push({ owner, end: piece.start, content: tail.text });
        tail = noTail;
      }
      if (isRun(piece)) tail = extended(tail, piece);
      else this.#blocks.push({ owner, end: piece.end, content: piece.bytes });
    }
    const last = pieces[pieces.length - 1];
    if (!last || tail.text.length <= keptTailChars) return tail;
    this.tails.push({ owner, end: last.end, content: tail.text });
    return noTail;
  }
}

/** As `afterseq.commit` takes them. */
function sessionColumns(parts: readonly Part[]): Buffer[] {
  const column = (type: "TEXT" | "BYTEA", itemBytes: number): SqlArray => new SqlArray(type, itemBytes * parts.length);
  const [ids, stamps] = [column("TEXT", 32), column("TEXT", 32)];
  const [heads, bodies, tails] = [column("BYTEA", 36), column("BYTEA", 4), column("BYTEA", 128)];
  for (const { id, before, after } of parts) {
    const changed = after === before ? undefined : after;
    ids.text(id);
    stamps.text(before?.stamp);
    if (changed) heads.doubles(headNumbers(changed.row));
    else heads.text(after === before ? undefined : "");
    const body = changed && bodyText(changed.row, before?.row);
    if (body) bodies.checkedText(body);
    else bodies.text(undefined);
    tails.text(changed?.tail.text === "" ? "" : changed?.tail.unsent || undefined);
    if (changed?.tail.unsent) changed.tail.unsent = "";
  }
  return [ids, stamps, heads, bodies, tails].map((array) => array.done());
}

function pieceColumns<T>(pieces: readonly Owned<T>[], add: (array: SqlArray, piece: Owned<T>) => void): unknown[] {
  const contents = new SqlArray("BYTEA");
  for (const piece of pieces) add(contents, piece);
  return [
    `{${pieces.map(({ owner }) => owner)}}`,
    pieces.map(({ end }) => end.generation),
    `{${pieces.map(({ end }) => end.seq)}}`,
    contents.done(),
  ];
}
