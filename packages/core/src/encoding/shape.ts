// A byte or two of input can stand for an object of sixty, and a decoder cannot be stopped once it has begun. So input
// is first skimmed for how many objects and arrays it would make, and how deep they would lie.

import { AfterseqError, messageOf } from "../error.ts";
import { limits } from "../limits.ts";

/** An event, and the frame, call or block around it. */
const maxDepth = limits.eventDepth + 16;

function tooDeep(): AfterseqError {
  return new AfterseqError("too_large", `Input is refused: it is nested more than ${limits.eventDepth} deep.`);
}

function tooMany(maxObjects: number): AfterseqError {
  return new AfterseqError("too_large", `Input is refused: it holds more than ${maxObjects} objects and arrays.`);
}

/** Shorter text is cheap to parse, whatever its shape. */
const skimmedChars = 256 * 1024;

/** `JSON.parse`, with our limits and our error. */
export function parseJson(text: string, what: string): unknown {
  if (text.length > skimmedChars) checkJsonShape(text, limits.inputObjects);
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new AfterseqError("invalid", `Bad ${what}: not JSON (${messageOf(cause)})`, { cause });
  }
}

/** Text that is not JSON may pass: that is for its parser to find. */
export function checkJsonShape(text: string, maxObjects: number): void {
  // Each level takes a bracket at either end.
  if (text.length <= 2 * maxDepth) return;
  let depth = 0;
  let objects = 0;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code === 0x22) {
      i = closingQuote(text, i);
    } else if (code === 0x5b || code === 0x7b) {
      if (++depth > maxDepth) throw tooDeep();
      if (++objects > maxObjects) throw tooMany(maxObjects);
    } else if (code === 0x5d || code === 0x7d) {
      depth -= 1;
    }
  }
}

/** Most of JSON is strings, and searching passes over them many times as fast as a loop does. */
function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === 0x5c) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}

/** The bytes that follow each of the markers from 0xc0 to 0xdf, or that give a length. -1 for one that we never write. */
// biome-ignore format: sixteen to a line
const widths = Int8Array.of(
  0, -1, 0, 0, 1, 2, 4, -1, -1, -1, 4, 8, 1, 2, 4, 8,
  1, 2, 4, 8, 2, -1, -1, -1, -1, 1, 2, 4, 2, 4, -1, -1,
);
const recordExtension = 0x72;
/** How many values are still to come at each depth. */
const pending = new Float64Array(maxDepth + 1);
/** How many fields each record that is defined has, or -1. */
const fieldCounts = new Int32Array(64);

/** Takes only the msgpack that `pack` writes: JSON's values, bytes, undefined and records. No dates, maps or references. */
export function checkPackedShape(bytes: Uint8Array, maxObjects: number): void {
  fieldCounts.fill(-1);
  let at = 0;
  let depth = 0;
  let left = 1;
  let objects = 0;
  let values = 0;
  for (;;) {
    while (left === 0 && depth > 0) left = pending[--depth] ?? 0;
    if (left === 0) return;
    left -= 1;
    const marker = bytes[at++] ?? 0xc1;
    if (marker < 0x40 || marker >= 0xe0) continue;
    if (marker >= 0xa0 && marker < 0xc0) {
      at += marker - 0xa0;
      continue;
    }
    let inside = -1;
    if (marker < 0x80) {
      inside = fieldCounts[marker - 0x40] ?? -1;
    } else if (marker >= 0x90 && marker < 0xa0) {
      inside = marker - 0x90;
    } else {
      const width = widths[marker - 0xc0] ?? -1;
      if (width < 0) throw new Error(`byte ${at} is no part of our msgpack`);
      const operand = at;
      at += width;
      if (marker === 0xdc || marker === 0xdd) {
        inside = numberAt(bytes, operand, width);
      } else if (marker >= 0xd9) {
        at += numberAt(bytes, operand, width);
      } else if (marker >= 0xc4 && marker <= 0xc6) {
        at += numberAt(bytes, operand, width);
        inside = 0;
      } else if (marker === 0xd4 && bytes[operand] !== 0) {
        if (bytes[operand] !== recordExtension) throw new Error(`byte ${at} is no part of our msgpack`);
        [inside, at] = skipFieldNames(bytes, at);
        fieldCounts[(bytes[operand + 1] ?? 0) & 0x3f] = inside;
      }
    }
    if (inside < 0) continue;
    values += inside;
    if (++objects > maxObjects || values > limits.inputValues) throw tooMany(maxObjects);
    if (depth === maxDepth) throw tooDeep();
    pending[depth++] = left;
    left = inside;
  }
}

function numberAt(bytes: Uint8Array, at: number, width: number): number {
  let value = 0;
  for (let i = 0; i < width; i++) value = value * 256 + (bytes[at + i] ?? 0);
  return value;
}

/** Passes over an array of strings. */
function skipFieldNames(bytes: Uint8Array, from: number): [count: number, end: number] {
  let at = from;
  const length = (first: number, small: number, firstWide: number, lastWide: number): number => {
    const marker = bytes[at++] ?? 0;
    if (marker >= first && marker < first + small) return marker - first;
    if (marker < firstWide || marker > lastWide) throw new Error(`byte ${at} is not the name of a field`);
    const width = widths[marker - 0xc0] ?? 0;
    at += width;
    return numberAt(bytes, at - width, width);
  };
  const count = length(0x90, 16, 0xdc, 0xdd);
  for (let i = 0; i < count; i++) {
    const nameBytes = length(0xa0, 32, 0xd9, 0xdb);
    at += nameBytes;
  }
  return [count, at];
}
