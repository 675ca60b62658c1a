import type * as v from "valibot";
import { fromUtf8, parse, toUtf8 } from "#core";
import type { Write } from "./level-store.ts";

/** The keys that start with `prefix`, whose last character is ASCII. */
export function under(prefix: string): { gte: string; lt: string } {
  return { gte: prefix, lt: prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1) };
}

/** A number as part of a key, so that keys sort as the numbers do. */
export function numberKey(value: number): string {
  return value.toString(16).padStart(14, "0");
}

export function toJson(value: unknown): Uint8Array {
  return toUtf8(JSON.stringify(value));
}

export function putJson(key: string, value: unknown): Write {
  return { type: "put", key, value: toJson(value) };
}

export function readJson<S extends v.GenericSchema>(schema: S, value: Uint8Array): v.InferOutput<S> {
  return parse(schema, JSON.parse(fromUtf8(value)), "stored value");
}
