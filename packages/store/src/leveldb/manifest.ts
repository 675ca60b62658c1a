import { ByteReader, varint, withLength } from "./encoding.ts";
import { readLog, writeLog } from "./log-file.ts";

/** Which files make up the store. Any others are left over, and LevelDB deletes them when it opens. */
export interface Manifest {
  /** Each table's size, by its number. */
  tables: Map<number, number>;
  /** The oldest log whose writes are in no table. */
  firstLog: number;
}

export interface TableSummary {
  number: number;
  bytes: number;
  firstKey: Buffer;
  lastKey: Buffer;
  lastSequence: number;
}

const tags = { comparator: 1, log: 2, nextFile: 3, lastSequence: 4, pointer: 5, removed: 6, added: 7 } as const;

/** Undefined if it is damaged. */
export function readManifest(bytes: Buffer): Manifest | undefined {
  const { records, damaged } = readLog(bytes);
  if (damaged) return undefined;
  const manifest: Manifest = { tables: new Map(), firstLog: 0 };
  for (const record of records) {
    for (const reader = new ByteReader(record); !reader.done; ) {
      const tag = reader.varint();
      // A number, a level, or the length of the comparator's name.
      const first = reader.varint();
      if (tag === tags.comparator) reader.take(first);
      else if (tag === tags.log) manifest.firstLog = first;
      else if (tag === tags.pointer) reader.take();
      else if (tag === tags.removed) manifest.tables.delete(reader.varint());
      else if (tag === tags.added) {
        manifest.tables.set(reader.varint(), reader.varint());
        reader.take();
        reader.take();
      }
    }
  }
  return manifest;
}

/** Puts every table at level 0, the only one where tables may overlap. */
export function writeManifest(tables: readonly TableSummary[], firstLog: number, nextFile: number): Buffer {
  const lastSequence = tables.reduce((last, table) => Math.max(last, table.lastSequence), 0);
  const edit = [
    varint(tags.comparator),
    withLength(Buffer.from("leveldb.BytewiseComparator")),
    ...[tags.log, firstLog, tags.nextFile, nextFile, tags.lastSequence, lastSequence].map(varint),
    ...tables.flatMap(({ number, bytes, firstKey, lastKey }) => [
      ...[tags.added, 0, number, bytes].map(varint),
      withLength(firstKey),
      withLength(lastKey),
    ]),
  ];
  return writeLog([Buffer.concat(edit)]);
}
