import { toUtf8 } from "#core";
import { crc32 } from "#zlib";

/** A value, or word that it fails its checksum. */
export type Stored = Uint8Array | "damaged";

export function checksumOf(key: string, value: Uint8Array): number {
  return crc32(value, crc32(toUtf8(key)));
}

/** Always a buffer of its own: IndexedDB would store all of a shared one. */
export function wrap(key: string, value: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(4 + value.length);
  new DataView(bytes.buffer).setUint32(0, checksumOf(key, value));
  bytes.set(value, 4);
  return bytes;
}

export function unwrap(key: string, bytes: unknown): Stored {
  if (!(bytes instanceof Uint8Array) || bytes.length < 4) return "damaged";
  const value = bytes.subarray(4);
  return new DataView(bytes.buffer, bytes.byteOffset).getUint32(0) === checksumOf(key, value) ? value : "damaged";
}
