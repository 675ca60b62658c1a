import { Packr } from "msgpackr";
import { limits } from "../limits.ts";
import { isObject } from "../records/digest.ts";
import { checkPackedShape } from "./shape.ts";

// No shared structures: each packed value describes its own, and so can be read alone.
const packr = new Packr({ useRecords: true, structuredClone: false, useToJSON: false, int64AsType: "number" });

const keptBufferBytes = 4 * 1024 * 1024;

/** The result is a view on a shared buffer: copy it before keeping it. */
export function pack(value: unknown): Uint8Array {
  const bytes = packr.pack(value);
  // msgpackr would go on using a buffer of the biggest size that it ever needed.
  if (bytes.buffer.byteLength > keptBufferBytes)
    packr.useBuffer(globalThis.Buffer?.alloc(8192) ?? new Uint8Array(8192));
  return bytes;
}

export function unpack(bytes: Uint8Array, maxObjects = limits.inputObjects + limits.blockRecords): unknown {
  checkPackedShape(bytes, maxObjects);
  return packr.unpack(bytes);
}

const maxKeys = 1000;

const isPlainText = (text: string): boolean => text.isWellFormed() && text.charCodeAt(0) !== 0xfeff;

/** Whether msgpackr returns this JSON value unchanged. It alters lone surrogates, a leading BOM and some keys. */
export function packsExactly(value: unknown): boolean {
  if (typeof value === "string") return isPlainText(value);
  if (Array.isArray(value)) return value.every(packsExactly);
  if (!isObject(value)) return true;
  let keys = 0;
  for (const key in value) {
    if (key === "__proto__" || key === "constructor" || key === "toJSON" || ++keys > maxKeys) return false;
    if (!isPlainText(key) || !packsExactly(value[key])) return false;
  }
  return true;
}

/** Bytes that must all be written. Where there is a pool, small ones come from it, ten times as fast. */
export const allocate = (length: number): Uint8Array =>
  globalThis.Buffer?.allocUnsafe(length) ?? new Uint8Array(length);

export function copyOf(bytes: Uint8Array): Uint8Array {
  const copy = allocate(bytes.length);
  copy.set(bytes);
  return copy;
}

export function concat(parts: readonly Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}
