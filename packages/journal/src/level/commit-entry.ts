import * as v from "valibot";
import { Count, type Cursor, pack, parse, parseBlock, StoredRow, unpack, Verdict } from "#core";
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

const PackedRun = v.tuple([Count, Count, v.number(), v.string()]);
const PackedPiece = v.union([PackedRun, v.custom<Uint8Array>((value) => value instanceof Uint8Array)]);
const PackedReceipt = v.tuple([v.string(), Count, Count, Count]);
const PackedChange = v.union([
  v.tuple([v.literal(0), v.string(), v.string(), Count, Count, v.array(PackedPiece), v.array(PackedReceipt)]),
  v.tuple([v.literal(1), v.pipe(v.string(), v.parseJson(), StoredRow)]),
  v.tuple([v.literal(2), v.string(), v.string(), Verdict]),
]);
const PackedEntry = v.tuple([v.array(PackedChange), Count, v.array(v.tuple([v.string(), Count]))]);

function packChange(change: Change): v.InferInput<typeof PackedChange> {
  if (change.kind === "put") return [1, JSON.stringify(change.row)];
  if (change.kind === "remove") return [2, change.id, change.generation, change.tombstone];
  const { row, pieces, receipts } = change;
  const start = pieces[0]?.start;
  return [
    0,
    row.id,
    row.generation,
    start?.seq ?? 0,
    start?.digest ?? 0,
    pieces.map((piece) => ("json" in piece ? [piece.end.seq, piece.end.digest, piece.at, piece.json] : piece.bytes)),
    receipts.map(({ key, content, head }) => [key, content, head.seq, head.digest]),
  ];
}

function unpackChange(packed: v.InferOutput<typeof PackedChange>): LoggedChange {
  if (packed[0] === 1) return { kind: "put", row: packed[1] };
  if (packed[0] === 2) return { kind: "remove", id: packed[1], generation: packed[2], tombstone: packed[3] };
  const [, id, generation, seq, digest, packedPieces, packedReceipts] = packed;
  let start: Cursor = { generation, seq, digest };
  const pieces = packedPieces.map((item): Piece => {
    const piece =
      item instanceof Uint8Array
        ? parseBlock(generation, item)
        : { start, end: { generation, seq: item[0], digest: item[1] }, at: item[2], json: item[3] };
    start = piece.end;
    return piece;
  });
  const receipts = packedReceipts.map(([key, content, seq, digest]) => ({
    key,
    content,
    head: { generation, seq, digest },
  }));
  return { kind: "append", id, generation, pieces, receipts };
}

export function packEntry(changes: readonly Change[], { since, touched }: Echo): Uint8Array {
  return pack([changes.map(packChange), since, touched]);
}

export function unpackEntry(bytes: Uint8Array): CommitEntry {
  const [changes, since, touched] = parse(PackedEntry, unpack(bytes), "commit");
  return { changes: changes.map(unpackChange), echo: { since, touched } };
}
