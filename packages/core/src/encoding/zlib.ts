import { deflateRawSync, inflateRawSync } from "node:zlib";

export { crc32 } from "node:zlib";

/** A block of chunks is small, and gains from the harder search. Big ones, as in an import, gain too little for the time. */
export function deflate(bytes: Uint8Array): Uint8Array {
  return deflateRawSync(bytes, { level: bytes.length > 48 * 1024 ? 1 : 3 });
}

/** Never gives more than `rawBytes`, whatever the input claims. */
export function inflate(bytes: Uint8Array, rawBytes: number): Uint8Array {
  return inflateRawSync(bytes, { maxOutputLength: rawBytes, chunkSize: rawBytes + 64 });
}
