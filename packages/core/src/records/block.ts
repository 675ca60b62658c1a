// A block is an immutable run of records that goes from journal to wire to copy without being encoded again.
//
//   0 crc32 of the rest | 4 encoding | 5 count | 9 raw bytes | 13 seq before | 21 digest before | 29 last digest | 37 body
//
// docs/storage.md has the details.

import { crc32, deflate, inflate } from "#zlib";
import { pack, packsExactly, unpack } from "../encoding/pack.ts";
import { checkJsonShape } from "../encoding/shape.ts";
import { AfterseqError, messageOf } from "../error.ts";
import { limits } from "../limits.ts";
import { fromUtf8, toUtf8 } from "../text.ts";
import { Columns, readColumns } from "./columns.ts";
import type { Cursor } from "./cursor.ts";
import { nextDigest } from "./digest.ts";
import { type SessionEvent, type SessionRecord, weigh } from "./event.ts";

export interface Block {
  /** The place just before its first record. */
  readonly start: Cursor;
  /** The place at its last record. */
  readonly end: Cursor;
  /** The size of the body before compression. */
  readonly rawBytes: number;
  /** Header and body. */
  readonly bytes: Uint8Array;
}

const encodings = { json: 1, deflatedJson: 2, deflatedMsgpack: 3, stub: 4 } as const;
const headerBytes = 37;
/** An event at the limit, in the less compact of the encodings (msgpack spends nine bytes on `0.5`). */
const maxRawBytes = 3 * limits.eventBytes;

/** The type of the event that stands in a copy for one that is too big to keep. */
export const stubType = "afterseq.stub";

function assemble(encoding: number, start: Cursor, end: Cursor, body: Uint8Array, rawBytes = body.length): Block {
  const bytes = new Uint8Array(headerBytes + body.length);
  const header = new DataView(bytes.buffer);
  header.setUint8(4, encoding);
  header.setUint32(5, end.seq - start.seq);
  header.setUint32(9, rawBytes);
  header.setFloat64(13, start.seq);
  header.setFloat64(21, start.digest);
  header.setFloat64(29, end.digest);
  bytes.set(body, headerBytes);
  header.setUint32(0, crc32(bytes.subarray(4)));
  return { start, end, rawBytes, bytes };
}

/** Checks stored or received bytes and reads their header. The body stays packed. */
export function parseBlock(generation: string, bytes: Uint8Array): Block {
  const header = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (bytes.length <= headerBytes || header.getUint32(0) !== crc32(bytes.subarray(4))) {
    throw new AfterseqError("damaged", "A block of records fails its checksum.");
  }
  const count = header.getUint32(5);
  const rawBytes = header.getUint32(9);
  const start = { generation, seq: header.getFloat64(13), digest: header.getFloat64(21) };
  const end = { generation, seq: start.seq + count, digest: header.getFloat64(29) };
  const counts = [start.seq, start.digest, end.seq, end.digest];
  const deflated = bytes[4] === encodings.deflatedJson || bytes[4] === encodings.deflatedMsgpack;
  const sized = rawBytes <= maxRawBytes && (deflated || rawBytes === bytes.length - headerBytes);
  if (count === 0 || count > limits.blockRecords || !sized || !counts.every((n) => Number.isSafeInteger(n) && n >= 0)) {
    throw new AfterseqError("damaged", "A block of records has an impossible header.");
  }
  return { start, end, rawBytes, bytes };
}

/** Not compressed, so quick to make and to read. It holds the records of `columns` from index `from`. */
export function looseBlock(start: Cursor, end: Cursor, columns: Columns, from = 0): Block {
  return assemble(encodings.json, start, end, toUtf8(JSON.stringify(columns.body(from, from + end.seq - start.seq))));
}

export function advance(cursor: Cursor, { at, event }: SessionRecord): Cursor {
  return { generation: cursor.generation, seq: cursor.seq + 1, digest: nextDigest(cursor.digest, at, event) };
}

/** A block's records, compressed. Where they lie in a history is in the header, which can be added later. */
export interface Body {
  readonly count: number;
  readonly encoding: number;
  readonly rawBytes: number;
  readonly bytes: Uint8Array;
}

export function bodyOf(columns: Columns): Body {
  const body = columns.body();
  const exact = packsExactly(body);
  const raw = exact ? pack(body) : toUtf8(JSON.stringify(body));
  const encoding = exact ? encodings.deflatedMsgpack : encodings.deflatedJson;
  return { count: columns.count, encoding, rawBytes: raw.length, bytes: deflate(raw) };
}

/** Compresses records into as few bodies as the limits allow, each when it is asked for. */
export function* bodiesOf(records: readonly Pick<SessionRecord, "at" | "event">[]): Generator<Body> {
  let columns = new Columns();
  let totalWeight = 0;
  for (const { at, event } of records) {
    const weight = weigh(event);
    if (columns.count > 0 && !fitsBlock(columns.count + 1, totalWeight + weight)) {
      yield bodyOf(columns);
      columns = new Columns();
      totalWeight = 0;
    }
    columns.add(at, event);
    totalWeight += weight;
  }
  if (columns.count > 0) yield bodyOf(columns);
}

/** `chars` is about how long the events are as JSON. */
export function fitsBlock(records: number, chars: number): boolean {
  return records <= limits.blockRecords && chars <= limits.blockRawBytes;
}

export function placeBody({ encoding, bytes, rawBytes }: Body, start: Cursor, end: Cursor): Block {
  return assemble(encoding, start, end, bytes, rawBytes);
}

/** Compresses the records that follow `start` into as few blocks as the limits allow. A known `end` saves work. */
export function sealBlocks(start: Cursor, records: readonly SessionRecord[], end?: Cursor): Block[] {
  const blocks: Block[] = [];
  for (const body of bodiesOf(records)) {
    const from = blocks.at(-1)?.end ?? start;
    const index = from.seq - start.seq;
    const known = index + body.count === records.length ? end : undefined;
    blocks.push(placeBody(body, from, known ?? records.slice(index, index + body.count).reduce(advance, from)));
  }
  return blocks;
}

/** The same place in the history, with a note in place of each event. */
export function stubBlock(block: Block): Block {
  const columns = new Columns();
  for (const { at, event } of decodeBlock(block)) {
    const stub: SessionEvent = { type: stubType, of: event.type.slice(0, 100), bytes: weigh(event) };
    columns.add(at, stub);
  }
  return assemble(encodings.stub, block.start, block.end, toUtf8(JSON.stringify(columns.body())));
}

export function isLoose(block: Block): boolean {
  return block.bytes[4] === encodings.json;
}

export function isStub(block: Block): boolean {
  return block.bytes[4] === encodings.stub;
}

function parseBody(raw: Uint8Array): unknown {
  if (raw.length > limits.eventBytes + limits.blockRawBytes) throw new Error("too big");
  const text = fromUtf8(raw);
  checkJsonShape(text, limits.inputObjects + limits.blockRecords);
  return JSON.parse(text);
}

function decodeBody({ bytes, rawBytes }: Block): unknown {
  const body = bytes.subarray(headerBytes);
  switch (bytes[4]) {
    case encodings.json:
    case encodings.stub:
      return parseBody(body);
    case encodings.deflatedJson:
      return parseBody(inflate(body, rawBytes));
    case encodings.deflatedMsgpack:
      return unpack(inflate(body, rawBytes));
    default:
      throw new Error(`unknown encoding ${bytes[4]}`);
  }
}

/** Adds the block's records to `records`, and returns that. */
export function decodeBlock(block: Block, records: SessionRecord[] = []): SessionRecord[] {
  const { start, end } = block;
  try {
    readColumns(decodeBody(block), start.seq, end.seq - start.seq, records);
  } catch (cause) {
    throw new AfterseqError("damaged", `A block of records cannot be decoded: ${messageOf(cause)}`, { cause });
  }
  return records;
}

/** The place at `seq`, which the block must hold or start at. */
export function cursorIn(block: Block, seq: number): Cursor {
  if (seq === block.start.seq) return block.start;
  if (seq === block.end.seq) return block.end;
  return decodeBlock(block)
    .slice(0, seq - block.start.seq)
    .reduce(advance, block.start);
}

/** The block's records after `afterSeq` and up to `throughSeq`: the block itself, if that is all of them. */
export function sliceBlock(block: Block, afterSeq: number, throughSeq: number): Block[] {
  const { start, end } = block;
  if (afterSeq <= start.seq && throughSeq >= end.seq) return [block];
  if (afterSeq >= end.seq || throughSeq <= start.seq) return [];
  const records = decodeBlock(block);
  const skipped = Math.max(0, afterSeq - start.seq);
  return sealBlocks(records.slice(0, skipped).reduce(advance, start), records.slice(skipped, throughSeq - start.seq));
}
