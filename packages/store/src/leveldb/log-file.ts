// A log, and the manifest too, is records cut into fragments that do not cross a 32 KiB boundary.
//
//   fragment: 0 checksum | 4 length | 6 kind | 7 data

import { crc32c } from "./encoding.ts";

const stretchBytes = 32 * 1024;
const headerBytes = 7;
const kinds = { whole: 1, first: 2, middle: 3, last: 4 } as const;

export interface Log {
  records: Buffer[];
  /** Whether it has bad bytes other than the cut-off end that a crash leaves. */
  damaged: boolean;
}

/** Every whole record. LevelDB would drop the rest of the stretch after a bad one; this looks for the next. */
export function readLog(bytes: Buffer): Log {
  const log: Log = { records: [], damaged: false };
  let parts: Buffer[] | undefined;
  let skipping = false;
  for (let offset = 0; offset + headerBytes <= bytes.length; ) {
    const room = stretchBytes - (offset % stretchBytes) - headerBytes;
    if (room < 0) {
      offset += room + headerBytes;
      continue;
    }
    const length = bytes.readUInt16LE(offset + 4);
    const kind = bytes.readUInt8(offset + 6);
    const end = offset + headerBytes + length;
    const plausible = kind >= kinds.whole && kind <= kinds.last && length <= room && end <= bytes.length;
    if (!plausible || bytes.readUInt32LE(offset) !== crc32c(bytes.subarray(offset + 6, end))) {
      // Zeros are space that a write never reached.
      if (!skipping && end <= bytes.length && kind + length > 0) log.damaged = true;
      skipping = true;
      parts = undefined;
      offset += 1;
      continue;
    }
    log.damaged ||= skipping;
    skipping = false;
    if (kind === kinds.whole || kind === kinds.first) parts = [];
    parts?.push(bytes.subarray(offset + headerBytes, end));
    if (parts && (kind === kinds.whole || kind === kinds.last)) {
      log.records.push(Buffer.concat(parts));
      parts = undefined;
    }
    offset = end;
  }
  return log;
}

export function writeLog(records: readonly Buffer[]): Buffer {
  const pieces: Buffer[] = [];
  let room = stretchBytes;
  for (const record of records) {
    for (let offset = 0; offset < record.length; ) {
      if (room <= headerBytes) {
        // A header that just fits is read as an empty fragment, so that space cannot be padding.
        if (room === headerBytes) pieces.push(fragment(kinds.first, Buffer.alloc(0)));
        else pieces.push(Buffer.alloc(room));
        room = stretchBytes;
      }
      const data = record.subarray(offset, offset + room - headerBytes);
      const [starts, ends] = [offset === 0, offset + data.length === record.length];
      pieces.push(fragment(starts ? (ends ? kinds.whole : kinds.first) : ends ? kinds.last : kinds.middle, data));
      offset += data.length;
      room -= headerBytes + data.length;
    }
  }
  return Buffer.concat(pieces);
}

function fragment(kind: number, data: Buffer): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(headerBytes), data]);
  bytes.writeUInt16LE(data.length, 4);
  bytes.writeUInt8(kind, 6);
  bytes.writeUInt32LE(crc32c(bytes.subarray(6)));
  return bytes;
}
