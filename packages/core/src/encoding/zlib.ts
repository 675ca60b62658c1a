import { constants, deflateRawSync, inflateRawSync } from "node:zlib";
import { limits } from "../limits.ts";

export { crc32 } from "node:zlib";

const sampleBytes = 4096;

/** Whether it is nearly all an image in base64, or the like, where a search for repeats takes long and finds few. */
function lacksRepeats(bytes: Uint8Array): boolean {
  return [1, 3, 5, 7].every((eighth) => {
    const sample = bytes.subarray((bytes.length * eighth) / 8).subarray(0, sampleBytes);
    return deflateRawSync(sample, { level: 1 }).length > 0.7 * sampleBytes;
  });
}

/** A block of chunks is small, and gains from the harder search. Big ones, as in an import, gain too little for the time. */
export function deflate(bytes: Uint8Array): Uint8Array {
  if (bytes.length > limits.blockRawBytes && lacksRepeats(bytes)) {
    return deflateRawSync(bytes, { strategy: constants.Z_HUFFMAN_ONLY });
  }
  return deflateRawSync(bytes, { level: bytes.length > 48 * 1024 ? 1 : 3 });
}

/** Never gives more than `rawBytes`, whatever the input claims. */
export function inflate(bytes: Uint8Array, rawBytes: number): Uint8Array {
  return inflateRawSync(bytes, { maxOutputLength: rawBytes, chunkSize: rawBytes + 64 });
}
