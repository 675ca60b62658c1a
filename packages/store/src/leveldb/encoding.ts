// The pieces that all of LevelDB's files are made of. LevelDB writes a checksum of everything, but its Node binding
// cannot be told to check them, and LevelDB aborts the process on some bad bytes. So this folder reads them first.

/** Reads forward. Past the end it throws a RangeError. */
export class ByteReader {
  readonly #bytes: Buffer;
  offset: number;

  constructor(bytes: Buffer, offset = 0) {
    this.#bytes = bytes;
    this.offset = offset;
  }

  get done(): boolean {
    return this.offset >= this.#bytes.length;
  }

  varint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.#bytes.readUInt8(this.offset++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  /** By default, as many bytes as a varint says. */
  take(length = this.varint()): Buffer {
    if (!(this.offset + length <= this.#bytes.length)) throw new RangeError("A length runs past the end.");
    this.offset += length;
    return this.#bytes.subarray(this.offset - length, this.offset);
  }
}

export function varint(value: number): Buffer {
  const bytes: number[] = [];
  let rest = value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) bytes.push((rest % 128) + 128);
  return Buffer.from([...bytes, rest]);
}

export function withLength(bytes: Buffer): Buffer {
  return Buffer.concat([varint(bytes.length), bytes]);
}

/** Four tables of 256, so that four bytes are taken at a step. */
const table = new Int32Array(1024);
for (let i = 0; i < table.length; i++) {
  let crc = i < 256 ? i : (table[i - 256] ?? 0);
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  table[i] = crc;
}

/** CRC-32C, masked as LevelDB stores it. */
export function crc32c(bytes: Buffer): number {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let crc = -1;
  let i = 0;
  for (; i + 4 <= bytes.length; i += 4) {
    crc ^= words.getInt32(i, true);
    crc =
      (table[768 + (crc & 255)] ?? 0) ^
      (table[512 + ((crc >>> 8) & 255)] ?? 0) ^
      (table[256 + ((crc >>> 16) & 255)] ?? 0) ^
      (table[crc >>> 24] ?? 0);
  }
  for (; i < bytes.length; i++) crc = (crc >>> 8) ^ (table[(crc ^ words.getUint8(i)) & 255] ?? 0);
  return (((~crc >>> 15) | (~crc << 17)) + 0xa282ead8) >>> 0;
}
