import {
  AfterseqError,
  type AppendRequest,
  type Body,
  bodiesOf,
  type Cursor,
  checksum,
  decodeEvents,
  keepShape,
  limits,
  nextDigest,
  placeBody,
  type Runtime,
  type SessionEvent,
  sleep,
  systemRuntime,
} from "#core";
import type { Claim, Draft } from "./draft.ts";
import type { Intent } from "./group-commit.ts";
import { runOf } from "./pieces.ts";
import type { Piece, ReceiptKey } from "./store.ts";

/** An append of this many events, or this much text, is sealed at once. */
const sealedRecords = Math.ceil(limits.blockRecords * 0.4);
const sealedChars = limits.blockRawBytes / 4;
/** More than this is compressed a slice at a time. In one go, it could silence a host until its links died. */
const sliceChars = 4 * 1024 * 1024;

/** An append that has been checked. All that needs no place in a history is done on arrival, while the disk is busy. */
export class Append implements Intent<Cursor> {
  readonly id: string;
  readonly receipt: ReceiptKey | undefined;
  readonly bytes: number;
  readonly prepare: (() => Promise<void>) | undefined;
  readonly request: AppendRequest;
  /** A chunk is here without its text, which no row takes in. */
  readonly events: SessionEvent[];
  /** With this, it is only for the holder of that lease. */
  readonly claim: Claim | undefined;
  readonly #at: number;
  readonly #bodies: Body[] | undefined;

  constructor(request: AppendRequest, runtime: Runtime, claim?: Claim) {
    const { address, generation, json, key, times } = request;
    const events = typeof json === "string" || times ? decodeEvents(json) : [json.form.blank];
    if (times && times.length !== events.length) throw new AfterseqError("invalid", "Give one time for each event.");
    this.id = address;
    this.receipt = key === undefined ? undefined : { generation, key };
    this.bytes = json.length;
    this.request = request;
    this.events = events;
    this.claim = claim;
    this.#at = runtime.now();
    if (!times && events.length < sealedRecords && json.length < sealedChars) return;
    const unpacked = bodiesOf(events.map((event, i) => ({ at: this.timeOf(i), event })));
    const bodies = json.length < sliceChars ? [...unpacked] : [];
    this.#bodies = bodies;
    if (json.length < sliceChars) return;
    this.prepare = async () => {
      for (const body of unpacked) if (bodies.push(body) % 16 === 0) await sleep(runtime, 0);
    };
  }

  decide(draft: Draft): Cursor {
    return draft.append(this);
  }

  /** What a repeat under the same key must match. */
  get content(): number {
    const { json } = this.request;
    return checksum(typeof json === "string" ? this.events : decodeEvents(json));
  }

  timeOf(index: number): number {
    return this.request.times?.[index] ?? this.#at;
  }

  /** Its records as they follow `start`. */
  placeAfter(start: Cursor): Piece[] {
    if (!this.#bodies) return [runOf(start, this.#at, this.request.json, this.events)];
    const pieces: Piece[] = [];
    for (const body of this.#bodies) {
      const from = pieces.at(-1)?.end ?? start;
      pieces.push(placeBody(body, from, this.#advance(from, from.seq - start.seq, body.count)));
    }
    return pieces;
  }

  #advance({ generation, seq, digest }: Cursor, index: number, count: number): Cursor {
    for (let i = index; i < index + count; i++) digest = nextDigest(digest, this.timeOf(i), this.events[i]);
    return { generation, seq: seq + count, digest };
  }
}

keepShape(new Append({ address: "", generation: "", json: "[]" }, systemRuntime));
