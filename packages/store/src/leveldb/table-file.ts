// A table is blocks of entries, an index of those blocks, and a footer that says where the index is.
//
//   entry: bytes shared with the key before | other key bytes | value bytes | key | kind | sequence | value

import { unwrap } from "../envelope.ts";
import { ByteReader, crc32c, withLength } from "./encoding.ts";

export interface TableEntry {
  /** With LevelDB's trailer: one byte that is 1 for a put and 0 for a delete, and seven that order the writes. */
  key: Buffer;
  value: Buffer;
}

const trailerBytes = 8;
const footerBytes = 48;
const magic = 0xdb4775248b80fb57n;
const maxKeyBytes = 4096;

export function sequenceOf({ key }: TableEntry): number {
  return key.readUIntLE(key.length - 7, 6);
}

function nameOf({ key }: TableEntry): string {
  return key.toString("utf8", 0, key.length - trailerBytes);
}

/** The blocks that hold a table's entries, or undefined if any part of it fails its checksum. */
export function dataBlocks(table: Buffer): Buffer[] | undefined {
  const blockAt = (handle: ByteReader): Buffer => {
    const [offset, length] = [handle.varint(), handle.varint()];
    if (table.readUInt32LE(offset + length + 1) !== crc32c(table.subarray(offset, offset + length + 1))) {
      throw new RangeError("A block fails its checksum.");
    }
    return table.subarray(offset, offset + length);
  };
  const listedAt = (handle: ByteReader): Buffer[] =>
    [...entriesOf(blockAt(handle))].map(({ value }) => blockAt(new ByteReader(value)));
  try {
    if (table.readBigUInt64LE(table.length - 8) !== magic) return undefined;
    const footer = new ByteReader(table, table.length - footerBytes);
    // The first list is of filters, which are only checked.
    listedAt(footer);
    return listedAt(footer);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/** Our tables are written with no compression, and with each key in full. */
export function* entriesOf(block: Buffer): Generator<TableEntry> {
  const restartBytes = 4 * (block.readUInt32LE(block.length - 4) + 1);
  for (const reader = new ByteReader(block.subarray(0, -restartBytes)); !reader.done; ) yield readEntry(reader);
}

function readEntry(reader: ByteReader): TableEntry {
  const [, keyBytes, valueBytes] = [reader.varint(), reader.varint(), reader.varint()];
  return { key: reader.take(keyBytes), value: reader.take(valueBytes) };
}

/** The entries of a damaged table that pass our own checksums. It needs no index, so a table cut short will do. */
export function salvage(table: Buffer): TableEntry[] {
  const found = new Map<string, TableEntry>();
  for (let offset = table.indexOf(0); offset >= 0; offset = table.indexOf(0, offset)) {
    const reader = new ByteReader(table, offset);
    const entry = table.at(offset + 1) === 0 ? undefined : wholeEntry(reader);
    // LevelDB aborts on two entries of one key and sequence, and a sequence has no checksum of ours.
    if (entry) found.set(`${sequenceOf(entry)} ${nameOf(entry)}`, entry);
    offset = entry ? reader.offset : offset + 1;
  }
  return [...found.values()];
}

function wholeEntry(reader: ByteReader): TableEntry | undefined {
  try {
    const entry = readEntry(reader);
    const { key, value } = entry;
    if (key.length <= trailerBytes || key.length > maxKeyBytes || key.readUInt16LE(key.length - 2) !== 0) return;
    const name = nameOf(entry);
    const deletes = value.length === 0 && key.at(-trailerBytes) === 0;
    return !/\p{Cc}/u.test(name) && (deletes || unwrap(name, value) !== "damaged") ? entry : undefined;
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/** An entry as a record of LevelDB's log: a batch of one write, under the sequence that it had. */
export function recordOf(entry: TableEntry): Buffer {
  const { key, value } = entry;
  const puts = value.length > 0;
  const header = Buffer.alloc(13);
  header.writeUIntLE(sequenceOf(entry), 0, 6);
  header.writeUInt32LE(1, 8);
  header.writeUInt8(puts ? 1 : 0, 12);
  return Buffer.concat([header, withLength(key.subarray(0, -trailerBytes)), ...(puts ? [withLength(value)] : [])]);
}
