import { AfterseqError, isObject } from "#core";

export type JsonObject = Record<string, unknown>;

/** What one line of a file holds. A damaged one may still hold whole objects. */
export interface Line {
  number: number;
  objects: JsonObject[];
  problem?: string | undefined;
  /** Its long strings were cut. */
  cut?: boolean | undefined;
}

export function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined for a blank line. */
export function parseLine(number: number, raw: string): Line | undefined {
  // This also takes off a byte order mark and a carriage return.
  const text = raw.trim();
  if (text === "") return undefined;
  const whole = parseObject(text);
  if (whole) return { number, objects: [whole] };
  if (number === 1 && /\}\r\s*\{/.test(text)) {
    throw new AfterseqError("invalid", "Its lines end with CR alone. Save it with LF or CRLF, and import it again.");
  }
  const objects = text.split(/\0+/, maxSalvaged).flatMap(salvage);
  const array = number === 1 && text.startsWith("[") ? " but an array; write one object on each line" : "";
  const damage = text.includes("\0") ? "a run of NUL bytes" : `not a JSON object${array}`;
  return { number, objects, problem: objects.length > 0 ? `${damage}; the whole part of it was read` : damage };
}

const maxSalvaged = 64;

/** The whole lines that `text` ends with: a writer that died leaves a stub, and the next one writes straight after it. */
function salvage(text: string): JsonObject[] {
  const objects: JsonObject[] = [];
  let rest = text.trimEnd();
  while (rest.endsWith("}") && objects.length < maxSalvaged) {
    const start = startOfLastObject(rest);
    const object = parseObject(rest.slice(start));
    if (!object || !standsAlone(object)) break;
    objects.unshift(object);
    rest = rest.slice(0, start).trimEnd();
  }
  return objects;
}

function startOfLastObject(text: string): number {
  let depth = 0;
  let inString = false;
  for (let i = text.length - 1; i > 0; i--) {
    if (text[i] === '"') {
      let backslashes = 0;
      while (text[i - 1 - backslashes] === "\\") backslashes++;
      if (backslashes % 2 === 0) inString = !inString;
    } else if (!inString) {
      if (text[i] === "}") depth++;
      else if (text[i] === "{" && --depth === 0) return i;
    }
  }
  return 0;
}

/** A stub can itself end with a whole object, which is only a part of a line. */
function standsAlone(object: JsonObject): boolean {
  const has = (...keys: string[]): boolean => keys.every((key) => key in object);
  return has("type", "sessionId") || has("type", "timestamp", "payload") || has("seq", "at", "event");
}
