import { type Cursor, checksum, decodeEvents, type EventsJson, limits, nextDigest, type SessionEvent } from "#core";
import type { Piece, Run } from "./store.ts";

export const isRun = (piece: Piece): piece is Run => "json" in piece;
export const eventsOf = ({ events, json }: Run): readonly SessionEvent[] =>
  events ?? (typeof json === "string" ? JSON.parse(json) : decodeEvents(json));

/** A small append as it follows `start`. Text comes with its `events`. */
export function runOf(start: Cursor, at: number, json: EventsJson, events: readonly SessionEvent[] = []): Run {
  let { generation, seq, digest } = start;
  if (typeof json !== "string") {
    const end = { generation, seq: seq + 1, digest: json.form.nextDigest(digest, at, json.text) };
    return { start, end, at, json, events: undefined };
  }
  for (const event of events) digest = nextDigest(digest, at, event);
  return { start, end: { generation, seq: seq + events.length, digest }, at, json, events };
}

/**
 * Compressing a few records saves little, and with a thousand busy sessions would cost more than their appends. So a
 * short tail is stored loose, and sealed with the loose blocks before it each time the seq passes a multiple of this.
 */
export const looseRecords = limits.blockRecords / 2;

/** Whatever their number, records that come to this much are worth compressing. */
export const looseBytes = 16 * 1024;

/** Each generation counts from a place of its own, or sessions that grow alike would all be sealed at one moment. */
export function passesSeal({ generation, seq }: Cursor, toSeq: number): boolean {
  const offset = checksum(generation) % looseRecords;
  return Math.floor((toSeq + offset) / looseRecords) > Math.floor((seq + offset) / looseRecords);
}
