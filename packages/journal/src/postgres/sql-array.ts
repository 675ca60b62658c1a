import pg from "pg";
import { crc32 } from "#zlib";

const headerBytes = 20;
const crcBytes = 4;

/** An array in the server's binary form, which spares quoting each text and writing each byte as hex. */
export class SqlArray {
  readonly #type: number;
  #buffer: Buffer;
  #view: DataView;
  #length = headerBytes;
  #count = 0;

  /** `expectedBytes` spares it growing. */
  constructor(type: "TEXT" | "BYTEA", expectedBytes = 0) {
    this.#type = pg.types.builtins[type];
    this.#buffer = Buffer.allocUnsafe(headerBytes + expectedBytes);
    this.#view = new DataView(this.#buffer.buffer, this.#buffer.byteOffset);
  }

  static of(items: readonly Uint8Array[]): Buffer {
    const array = new SqlArray("BYTEA");
    for (const item of items) array.bytes(item);
    return array.done();
  }

  bytes(item: Uint8Array): void {
    const at = this.#room(item.length);
    this.#buffer.set(item, at);
    this.#added(item.length);
  }

  /** Undefined is SQL's null. */
  text(item: string | undefined): void {
    const at = this.#room(3 * (item?.length ?? 0));
    this.#added(item === undefined ? -1 : this.#buffer.write(item, at));
  }

  /** A checksum, then the text. */
  checkedText(item: string): void {
    const at = this.#room(crcBytes + 3 * item.length) + crcBytes;
    const length = this.#buffer.write(item, at);
    this.#view.setUint32(at - crcBytes, crc32(this.#buffer.subarray(at, at + length)));
    this.#added(crcBytes + length);
  }

  doubles(item: readonly number[]): void {
    const at = this.#room(8 * item.length);
    for (let i = 0; i < item.length; i++) this.#view.setFloat64(at + 8 * i, item[i] ?? 0);
    this.#added(8 * item.length);
  }

  done(): Buffer {
    for (const [i, word] of [1, 0, this.#type, this.#count, 1].entries()) this.#view.setInt32(4 * i, word);
    return this.#buffer.subarray(0, this.#length);
  }

  /** Gives where the next item goes, after its length. */
  #room(bytes: number): number {
    const at = this.#length + 4;
    if (at + bytes > this.#buffer.length) {
      const buffer = Buffer.allocUnsafe(at + bytes + this.#buffer.length);
      this.#buffer.copy(buffer, 0, 0, this.#length);
      this.#buffer = buffer;
      this.#view = new DataView(buffer.buffer, buffer.byteOffset);
    }
    return at;
  }

  #added(length: number): void {
    this.#view.setInt32(this.#length, length);
    this.#length += 4 + Math.max(0, length);
    this.#count += 1;
  }
}

/** The reverse of `checkedText`. Undefined if it fails its checksum. */
export function uncheckedText(bytes: Buffer): string | undefined {
  const sound = bytes.length > crcBytes && bytes.readUInt32BE() === crc32(bytes.subarray(crcBytes));
  return sound ? bytes.toString("utf8", crcBytes) : undefined;
}
