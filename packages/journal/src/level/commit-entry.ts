import * as v from "valibot";
import {
  AfterseqError,
  type Cursor,
  FormList,
  formed,
  keepShape,
  pack,
  parse,
  parseBlock,
  StoredRow,
  unformed,
  unpack,
  Verdict,
} from "#core";
import { isRun } from "../pieces.ts";
import type { Change, Piece, Receipt } from "../store.ts";

/** A change as the commit log holds it. An append has no row: replay folds its records again. */
export type LoggedChange =
  | Exclude<Change, { kind: "append" }>
  | { kind: "append"; id: string; generation: string; pieces: Piece[]; receipts: Receipt[] };

/** Which sessions the commits just before this one touched, in case those are lost. */
export interface Echo {
  /** The oldest commit that it covers. */
  since: number;
  /** Each session's last such commit. Sessions that this commit touches are left out: they show their own gaps. */
  touched: [id: string, commit: number][];
}

export interface CommitEntry {
  changes: LoggedChange[];
  echo: Echo;
}

const kinds = { append: 0, put: 1, remove: 2 } as const;
/** In place of a run's pick. */
const blockPick = -1;
const Bytes = v.custom<Uint8Array>((value) => value instanceof Uint8Array);
const Packed = v.tuple([Bytes, v.string(), v.array(v.string()), v.array(Bytes)]);

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** All of an entry's numbers go in one list, and its strings in one text. Packing each alone is much slower. */
class Writer {
  readonly forms = new FormList();
  readonly blocks: Uint8Array[] = [];
  #numbers: DataView;
  #numberBytes = 0;
  /** Not empty, since msgpackr can drop a byte order mark at the start. */
  #text = " ";

  constructor(expectedNumbers: number) {
    this.#numbers = viewOf(Buffer.allocUnsafe(8 * expectedNumbers));
  }

  number(value: number): void {
    if (this.#numberBytes === this.#numbers.byteLength) {
      this.#numbers = viewOf(Buffer.concat([this.#written()], 2 * this.#numberBytes));
    }
    this.#numbers.setFloat64(this.#numberBytes, value);
    this.#numberBytes += 8;
  }

  string(value: string): void {
    this.number(value.length);
    this.#text += value;
  }

  place(cursor: Cursor | undefined): void {
    this.number(cursor?.seq ?? 0);
    this.number(cursor?.digest ?? 0);
  }

  packed(): Uint8Array {
    return pack([this.#written(), this.#text, this.forms.list, this.blocks]);
  }

  #written(): Uint8Array {
    return new Uint8Array(this.#numbers.buffer, this.#numbers.byteOffset, this.#numberBytes);
  }
}

keepShape(new Writer(0));

class Reader {
  readonly forms: string[];
  readonly blocks: Uint8Array[];
  readonly #numbers: DataView;
  readonly #text: string;
  #numberCount = 0;
  #textOffset = 1;

  constructor(bytes: Uint8Array) {
    const [numbers, text, forms, blocks] = parse(Packed, unpack(bytes), "commit");
    this.#numbers = viewOf(numbers);
    this.#text = text;
    this.forms = forms;
    this.blocks = blocks.reverse();
  }

  number(): number {
    return this.#numbers.getFloat64(8 * this.#numberCount++);
  }

  string(): string {
    const start = this.#textOffset;
    this.#textOffset += this.number();
    return this.#text.slice(start, this.#textOffset);
  }

  place(generation: string): Cursor {
    return { generation, seq: this.number(), digest: this.number() };
  }

  list<T>(read: () => T): T[] {
    return Array.from({ length: this.number() }, read);
  }
}

function writeChange(to: Writer, change: Change): void {
  to.number(kinds[change.kind]);
  if (change.kind !== "append") {
    to.string(JSON.stringify(change));
    return;
  }
  const { row, pieces, receipts } = change;
  to.string(row.id);
  to.string(row.generation);
  to.place(pieces[0]?.start);
  to.number(pieces.length);
  for (const piece of pieces) {
    to.number(isRun(piece) ? to.forms.pick(piece.json) : blockPick);
    if (isRun(piece)) {
      to.string(unformed(piece.json));
      to.number(piece.at);
      to.place(piece.end);
    } else {
      to.blocks.push(piece.bytes);
    }
  }
  to.number(receipts.length);
  for (const { key, content, head } of receipts) {
    to.string(key);
    to.number(content);
    to.place(head);
  }
}

const OtherChange = v.variant("kind", [
  v.object({ kind: v.literal("put"), row: StoredRow }),
  v.object({ kind: v.literal("remove"), id: v.string(), generation: v.string(), tombstone: Verdict }),
]);

function readChange(from: Reader): LoggedChange {
  if (from.number() !== kinds.append) return parse(OtherChange, JSON.parse(from.string()), "commit");
  const [id, generation] = [from.string(), from.string()];
  let start = from.place(generation);
  const pieces = from.list(() => {
    const piece = readPiece(from, start);
    start = piece.end;
    return piece;
  });
  const receipts = from.list(() => ({ key: from.string(), content: from.number(), head: from.place(generation) }));
  return { kind: "append", id, generation, pieces, receipts };
}

function readPiece(from: Reader, start: Cursor): Piece {
  const pick = from.number();
  if (pick === blockPick) return parseBlock(start.generation, from.blocks.pop() ?? new Uint8Array());
  const json = formed(from.forms, pick, from.string());
  if (json === undefined) throw new AfterseqError("damaged", "A commit holds a chunk without its form.");
  return { start, json, at: from.number(), end: from.place(start.generation) };
}

export function packEntry(changes: readonly Change[], { since, touched }: Echo): Uint8Array {
  const to = new Writer(128 + 12 * changes.length + 2 * touched.length);
  to.number(changes.length);
  for (const change of changes) writeChange(to, change);
  to.number(since);
  to.number(touched.length);
  for (const [id, commit] of touched) {
    to.string(id);
    to.number(commit);
  }
  return to.packed();
}

export function unpackEntry(bytes: Uint8Array): CommitEntry {
  const from = new Reader(bytes);
  const changes = from.list(() => readChange(from));
  return { changes, echo: { since: from.number(), touched: from.list(() => [from.string(), from.number()]) } };
}
