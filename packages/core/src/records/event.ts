import { parseJson } from "../encoding/shape.ts";
import { AfterseqError, messageOf } from "../error.ts";
import { formatBytes, limits } from "../limits.ts";
import { exceedsBytes } from "../text.ts";
import type { EventsJson } from "./chunk-json.ts";
import { isObject } from "./digest.ts";

/** A JSON object with a string `type`. Types that afterseq does not know are stored and delivered unchanged. */
export interface SessionEvent {
  type: string;
  [field: string]: unknown;
}

export interface SessionRecord {
  /** Counts from 1 in each generation, with no gaps. */
  seq: number;
  /** The host's clock, in milliseconds since 1970. It can step backwards: order is `seq`. */
  at: number;
  event: SessionEvent;
}

export function isEvent(value: unknown): value is SessionEvent {
  return isObject(value) && typeof value.type === "string";
}

/** About how long `value` is as JSON, and never less than a sixth of that in bytes. Refuses what JSON cannot hold. */
export function weigh(value: unknown, depth = 1): number {
  if (typeof value === "string") return value.length + 3;
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new AfterseqError("invalid", "it holds a number that is too large for JSON");
  }
  if (typeof value !== "object" || value === null) return 8;
  if (depth > limits.eventDepth) {
    throw new AfterseqError("too_large", `it is nested more than ${limits.eventDepth} deep`);
  }
  let weight = 3;
  if (isObject(value)) for (const key in value) weight += key.length + 3 + weigh(value[key], depth + 1);
  else if (Array.isArray(value)) for (const item of value) weight += weigh(item, depth + 1);
  return weight;
}

/** Refuses anything but an event within the limits. `what` names it in the error: `Line 7`. */
export function checkEvent(value: unknown, what: string | (() => string)): asserts value is SessionEvent {
  try {
    if (!isEvent(value)) throw new AfterseqError("invalid", 'an event is a JSON object with a string "type"');
    if (weigh(value) * 6 > limits.eventBytes && exceedsBytes(JSON.stringify(value), limits.eventBytes)) {
      throw new AfterseqError("too_large", `it is over the limit of ${formatBytes(limits.eventBytes)} for one event`);
    }
  } catch (thrown) {
    const { code, message } = AfterseqError.from(thrown);
    throw new AfterseqError(code, `${typeof what === "string" ? what : what()} is refused: ${message}.`);
  }
}

function checkAppendSize(json: string): void {
  if (!exceedsBytes(json, limits.appendBytes)) return;
  throw new AfterseqError("too_large", `An append is at most ${formatBytes(limits.appendBytes)}. Send it as several.`);
}

/** Events travel to the journal as JSON text: it is exact, and later changes to the caller's objects cannot reach it. */
export function encodeEvents(events: readonly SessionEvent[]): string {
  if (!Array.isArray(events)) throw new AfterseqError("invalid", "An append takes an array of events.");
  let json: string;
  try {
    json = JSON.stringify(events);
  } catch (cause) {
    const code = cause instanceof RangeError ? "too_large" : "invalid";
    throw new AfterseqError(code, `The events cannot be written as JSON: ${messageOf(cause)}`, { cause });
  }
  checkAppendSize(json);
  return json;
}

export function decodeEvents(json: EventsJson): SessionEvent[] {
  if (typeof json !== "string") return [json.form.with(json.text)];
  checkAppendSize(json);
  const events = parseJson(json, "events");
  if (!Array.isArray(events) || !json.isWellFormed()) {
    throw new AfterseqError("invalid", "An append takes an array of events, as well-formed JSON text.");
  }
  for (let i = 0; i < events.length; i++) checkEvent(events[i], () => `Event ${i + 1}`);
  return events;
}
