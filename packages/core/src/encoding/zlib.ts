import { deflateRawSync, inflateRawSync } from "node:zlib";

export { crc32 } from "node:zlib";

export function deflate(bytes: Uint8Array): Uint8Array {
  return deflateRawSync(bytes, { level: 3 });
}

/** Never gives more than `rawBytes`, whatever the input claims. */
export function inflate(bytes: Uint8Array, rawBytes: number): Uint8Array {
  return inflateRawSync(bytes, { maxOutputLength: rawBytes, chunkSize: rawBytes + 64 });
}
