// A journal's commits since its last checkpoint. LevelDB's log grows with each write, so each sync of it must also
// store the file's new size. This file is written over in place, which halves the wait, and nothing of it is merged.
//
//   record: 0 mark | 4 crc32 of the next 16 bytes | 8 number | 16 length | 20 crc32 of the data | 24 data
//
// Each write ends in an empty record with the next number, which the next write replaces. So a record's header also
// shows that the record before it was once whole, and that tells damage from a write which a killed process cut short.

import { constants, fdatasyncSync, writeSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname } from "node:path";
import { crc32 } from "#zlib";
import type { CommitLog, LoggedCommits } from "../level-store.ts";
import { syncFolder } from "./repair.ts";

/** No UTF-8 holds these bytes. */
const mark = Buffer.from([0xff, 0xfe, 0xfd, 0xfc]);
const headerBytes = 24;
/** Only a write that is this small gains from room made ahead of it, and from being made without a thread. */
const smallBytes = 128 * 1024;
const maxAheadBytes = 1024 * 1024;
/** Handing a sync to a thread and back takes as long as a fast disk does. A slower one must not hold up the readers. */
const quickSyncMs = 1;

export class CommitFile implements CommitLog {
  /** The size of the file. */
  bytes = 0;
  readonly #path: string;
  #file: FileHandle | undefined;
  #position = 0;
  /** A running mean. */
  #syncMs = 2 * quickSyncMs;

  constructor(path: string) {
    this.#path = path;
  }

  async read(afterNumber: number): Promise<LoggedCommits> {
    await this.close();
    const file = await open(this.#path, constants.O_RDWR | constants.O_CREAT);
    this.#file = file;
    await syncFolder(dirname(this.#path));
    // A process that was killed may have left a write unsynced, and readers are about to see it.
    await file.datasync();
    const bytes = await file.readFile();
    this.bytes = bytes.length;
    this.#position = 0;
    const found: LoggedCommits = { commits: new Map(), lastNumber: afterNumber };
    for (const { number, data, end } of recordsIn(bytes)) {
      // What is left of an earlier pass has lower numbers.
      if (number <= found.lastNumber) continue;
      found.lastNumber = data ? number : number - 1;
      if (!data) continue;
      found.commits.set(number, data);
      this.#position = end;
    }
    return found;
  }

  async append(number: number, data: Uint8Array): Promise<void> {
    const [file, position] = [this.#opened(), this.#position];
    const length = 2 * headerBytes + data.length;
    const grows = position + length > this.bytes;
    const aheadBytes = Math.min(Math.max(this.bytes, smallBytes), maxAheadBytes);
    const bytes = grows && length <= smallBytes ? Buffer.alloc(length + aheadBytes) : Buffer.allocUnsafe(length);
    writeRecord(bytes, 0, number, data);
    writeRecord(bytes, length - headerBytes, number + 1, nothing);
    const small = !grows && length <= smallBytes;
    for (let done = 0; done < bytes.length; ) {
      const part = [bytes, done, bytes.length - done, position + done] as const;
      done += small ? writeSync(file.fd, ...part) : (await file.write(...part)).bytesWritten;
    }
    const began = performance.now();
    if (small && this.#syncMs < quickSyncMs) fdatasyncSync(file.fd);
    else await file.datasync();
    if (small) this.#syncMs += (performance.now() - began - this.#syncMs) / 8;
    this.bytes = Math.max(this.bytes, position + bytes.length);
    this.#position += length - headerBytes;
  }

  rewind(): void {
    this.#position = 0;
  }

  async erase(): Promise<void> {
    if (this.bytes === 0) return;
    this.#position = 0;
    await this.#opened().truncate();
    await this.#opened().datasync();
    this.bytes = 0;
  }

  async close(): Promise<void> {
    const file = this.#file;
    this.#file = undefined;
    await file?.close();
  }

  #opened(): FileHandle {
    if (!this.#file) throw new Error("It is not open.");
    return this.#file;
  }
}

const nothing = new Uint8Array();

function writeRecord(bytes: Buffer, offset: number, number: number, data: Uint8Array): void {
  bytes.set(mark, offset);
  bytes.writeDoubleBE(number, offset + 8);
  bytes.writeUInt32BE(data.length, offset + 16);
  bytes.writeUInt32BE(data.length && crc32(data), offset + 20);
  bytes.writeUInt32BE(crc32(bytes.subarray(offset + 8, offset + headerBytes)), offset + 4);
  bytes.set(data, offset + headerBytes);
}

/** Each record with a sound header, through the first that is empty. It has its data only if that is sound too. */
function* recordsIn(bytes: Buffer): Generator<{ number: number; data: Buffer | undefined; end: number }> {
  for (let at = 0; at >= 0 && at + headerBytes <= bytes.length; ) {
    if (bytes.readUInt32BE(at + 4) !== crc32(bytes.subarray(at + 8, at + headerBytes))) {
      at = bytes.indexOf(mark, at + 1);
      continue;
    }
    const length = bytes.readUInt32BE(at + 16);
    const end = at + headerBytes + length;
    const data = bytes.subarray(at + headerBytes, end);
    const sound = length > 0 && data.length === length && bytes.readUInt32BE(at + 20) === crc32(data);
    yield { number: bytes.readDoubleBE(at + 8), data: sound ? data : undefined, end };
    at = length > 0 ? end : -1;
  }
}
