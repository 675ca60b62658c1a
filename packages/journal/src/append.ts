import {
  AfterseqError,
  type AppendRequest,
  type Body,
  bodiesOf,
  type Cursor,
  decodeEvents,
  limits,
  nextDigest,
  placeBody,
  type SessionEvent,
} from "#core";
import type { Piece } from "./store.ts";

/** An append of this many events, or this much text, is sealed at once. */
const sealedRecords = Math.ceil(limits.blockRecords * 0.4);
const sealedChars = limits.blockRawBytes / 4;
/** More than this is compressed a slice at a time. In one go, it could silence a host until its links died. */
const sliceChars = 4 * 1024 * 1024;
/** A session that appends this often in one tick will soon fill a block, so its events are kept parsed. */
const busyParts = 8;

/** An append that has been checked. All that needs no place in a history is done on arrival, while the disk is busy. */
export class Append {
  readonly request: AppendRequest;
  readonly events: SessionEvent[];
  /** Set for a huge append, which must have this awaited before its commit. `pause` lets other work run. */
  readonly prepare: ((pause: () => Promise<void>) => Promise<void>) | undefined;
  readonly #at: number;
  readonly #bodies: Body[] | undefined;

  constructor(request: AppendRequest, now: number) {
    const { json, key, times, parts } = request;
    const events = decodeEvents(json);
    if (times && times.length !== events.length) throw new AfterseqError("invalid", "Give one time for each event.");
    if (
      parts &&
      (key !== undefined ||
        times ||
        parts.includes(0) ||
        parts.reduce((sum, count) => sum + count, 0) !== events.length)
    ) {
      throw new AfterseqError("invalid", "An append in parts has no key or times, and its parts count all its events.");
    }
    this.request = request;
    this.events = events;
    this.#at = now;
    if (!times && events.length < sealedRecords && json.length < sealedChars) return;
    const unpacked = bodiesOf(events.map((event, i) => ({ at: this.timeOf(i), event })));
    const bodies = json.length < sliceChars ? [...unpacked] : [];
    this.#bodies = bodies;
    if (json.length < sliceChars) return;
    this.prepare = async (pause) => {
      for (const body of unpacked) if (bodies.push(body) % 16 === 0) await pause();
    };
  }

  timeOf(index: number): number {
    return this.request.times?.[index] ?? this.#at;
  }

  /** Its records as they follow `start`, and the digest at the end of each of its parts, if it has several. */
  placeAfter(start: Cursor): { pieces: Piece[]; digests: number[] | undefined } {
    const { events } = this;
    const { json, parts = [] } = this.request;
    const digests: number[] | undefined = parts.length > 1 ? [] : undefined;
    let index = 0;
    let partEnd = parts[0];
    const advance = ({ generation, seq, digest }: Cursor, count: number): Cursor => {
      for (const next = index + count; index < next; ) {
        digest = nextDigest(digest, this.timeOf(index), events[index]);
        if (++index === partEnd && digests) partEnd += parts[digests.push(digest)] ?? 0;
      }
      return { generation, seq: seq + count, digest };
    };
    if (!this.#bodies) {
      const kept = parts.length >= busyParts ? events : undefined;
      return { pieces: [{ start, end: advance(start, events.length), at: this.#at, json, events: kept }], digests };
    }
    const pieces: Piece[] = [];
    for (const body of this.#bodies) {
      const from = pieces.at(-1)?.end ?? start;
      pieces.push(placeBody(body, from, advance(from, body.count)));
    }
    return { pieces, digests };
  }
}
