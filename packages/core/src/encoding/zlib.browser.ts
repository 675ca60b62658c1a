import { buf } from "crc-32";
import { deflateSync, inflateSync } from "fflate";

export function crc32(bytes: Uint8Array, seed = 0): number {
  return buf(bytes, seed) >>> 0;
}

export function deflate(bytes: Uint8Array): Uint8Array {
  return deflateSync(bytes, { level: 3 });
}

/** Never gives more than `rawBytes`, whatever the input claims. */
export function inflate(bytes: Uint8Array, rawBytes: number): Uint8Array {
  return inflateSync(bytes, { out: new Uint8Array(rawBytes) });
}
