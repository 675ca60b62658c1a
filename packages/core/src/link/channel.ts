import type * as v from "valibot";
import { allocate, concat, pack, unpack } from "../encoding/pack.ts";
import { AfterseqError, messageOf, parse } from "../error.ts";
import { formatBytes, limits } from "../limits.ts";
import { isObject } from "../records/digest.ts";
import type { Cancel, Runtime } from "../runtime.ts";
import { exceedsBytes } from "../text.ts";
import type { Wire } from "./wire.ts";

export interface ChannelEvents {
  /** A frame, not yet checked. Throwing closes the channel. */
  frame(frame: unknown): void;
  /** Bytes arrived. */
  heard?(): void;
  /** The channel is no longer congested. */
  drained?(): void;
  closed(error: AfterseqError): void;
}

const prefixBytes = 4;
const batchBytes = 64 * 1024;
/** Small enough that the other end starts on one batch while this end fills the next. */
const batchFrames = 128;
/** Far more than the frames of a batch and the blocks of its pages come to. */
const batchObjects = 64 * 1024;
/** Each part costs a hundred bytes however short it is, so this many are joined into one. */
const joinedParts = 4096;
const congestedBytes = 512 * 1024;

/**
 * Frames over a wire, alike at both ends of a link. The frames of one tick travel as one batch: a length, then a
 * msgpack array. An empty batch is a heartbeat.
 */
export class Channel<Outgoing> {
  /** The biggest batch that is taken from the other end. */
  maxBatchBytes: number = limits.frameBytes;
  readonly #wire: Wire;
  readonly #runtime: Runtime;
  readonly #events: ChannelEvents;
  #closed = false;
  #cancelTimer: Cancel;
  #heardAt: number;
  #sentAt: number;

  #batch: Outgoing[] = [];
  #batchBytes = 0;
  #unflushedBytes = 0;

  #parts: Uint8Array[] = [];
  #partsBytes = 0;
  #unjoinedParts = 0;
  #neededBytes = prefixBytes;

  constructor(wire: Wire, runtime: Runtime, events: ChannelEvents) {
    this.#wire = wire;
    this.#runtime = runtime;
    this.#events = events;
    this.#heardAt = this.#sentAt = runtime.now();
    this.#cancelTimer = runtime.after(limits.heartbeatMs / 2, this.#tick);
    wire.open({ data: (bytes) => this.#receive(bytes), closed: (error) => this.close(error) });
  }

  /** Bytes handed to `send` that have not left this process. */
  get backlogBytes(): number {
    return this.#unflushedBytes + this.#batchBytes;
  }

  get congested(): boolean {
    return this.backlogBytes >= congestedBytes;
  }

  /** `bytes` is about how much text or data the frame carries. */
  send(frame: Outgoing, bytes = 0): void {
    if (this.#closed) return;
    if (bytes >= batchBytes) this.flush();
    if (this.#batch.push(frame) === 1) this.#runtime.soon(this.flush);
    this.#batchBytes += bytes;
    if (this.#batchBytes >= batchBytes || this.#batch.length >= batchFrames) this.flush();
  }

  /** Sends a frame that is mostly its `json`. Throws, and sends nothing, if the other end would refuse its size. */
  sendText(frame: Outgoing & { json: string }): void {
    if (exceedsBytes(frame.json, limits.appendBytes)) {
      throw new AfterseqError("too_large", `A request or a reply is at most ${formatBytes(limits.appendBytes)}.`);
    }
    this.send(frame, frame.json.length);
  }

  readonly flush = (): void => {
    if (this.#batch.length > 0 && !this.#closed) this.#write();
  };

  /**
   * Closes the channel if nothing has arrived for too long, and says whether it is still open. This reads the wall
   * clock, so a process that slept learns it here, before it trusts anything that was buffered meanwhile.
   */
  checkAlive(): boolean {
    if (!this.#closed && Math.abs(this.#runtime.now() - this.#heardAt) > limits.silenceMs) {
      this.close(new AfterseqError("unreachable", `Nothing was heard for ${limits.silenceMs / 1000} seconds.`));
    }
    return !this.#closed;
  }

  close(error: AfterseqError): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#batch = [];
    this.#parts = [];
    this.#cancelTimer();
    this.#wire.close();
    this.#events.closed(error);
  }

  readonly #tick = (): void => {
    if (!this.checkAlive()) return;
    this.#beat();
    this.#cancelTimer = this.#runtime.after(limits.heartbeatMs / 2, this.#tick);
  };

  #beat(): void {
    // A little early, so that ticks which come a moment short do not stretch the beat by half.
    if (Math.abs(this.#runtime.now() - this.#sentAt) >= limits.heartbeatMs * 0.9) this.#write();
  }

  #write(): void {
    const body = pack(this.#batch);
    this.#batch = [];
    this.#batchBytes = 0;
    const bytes = allocate(prefixBytes + body.length);
    new DataView(bytes.buffer, bytes.byteOffset).setUint32(0, body.length);
    bytes.set(body, prefixBytes);
    this.#sentAt = this.#runtime.now();
    this.#unflushedBytes += bytes.length;
    let writing = true;
    const drained = (): void => {
      if (!this.#closed && !this.congested) this.#events.drained?.();
    };
    for (let offset = 0; offset < bytes.length && !this.#closed; offset += limits.messageBytes) {
      const message = bytes.subarray(offset, offset + limits.messageBytes);
      this.#wire.send(message, () => {
        this.#unflushedBytes -= message.length;
        // A wire may say so at once. Whoever heard of it now could send a batch into the middle of this one.
        if (writing) this.#runtime.soon(drained);
        else drained();
      });
    }
    writing = false;
  }

  #receive(bytes: Uint8Array): void {
    if (!this.checkAlive() || bytes.length === 0) return;
    this.#heardAt = this.#runtime.now();
    this.#parts.push(bytes);
    this.#partsBytes += bytes.length;
    if (++this.#unjoinedParts === joinedParts) {
      this.#parts.push(concat(this.#parts.splice(-joinedParts)));
      this.#unjoinedParts = 0;
    }
    try {
      if (this.#partsBytes >= this.#neededBytes)
        this.#readBatches(this.#parts.length > 1 ? concat(this.#parts) : (this.#parts[0] ?? bytes));
    } catch (cause) {
      const malformed = new AfterseqError("invalid", `A frame is malformed: ${messageOf(cause).slice(0, 200)}`);
      this.close(cause instanceof AfterseqError ? cause : malformed);
    }
    if (this.#closed) return;
    this.#events.heard?.();
    // A hidden tab's timers barely run, so its beats ride on the other end's.
    this.#beat();
  }

  #readBatches(received: Uint8Array): void {
    let rest = received;
    while (!this.#closed) {
      const length = rest.length < prefixBytes ? 0 : new DataView(rest.buffer, rest.byteOffset).getUint32(0);
      if (length > this.maxBatchBytes) {
        throw new AfterseqError("too_large", `A frame is over the limit of ${formatBytes(this.maxBatchBytes)}.`);
      }
      this.#neededBytes = prefixBytes + length;
      if (rest.length < this.#neededBytes) break;
      const batch = unpack(rest.subarray(prefixBytes, this.#neededBytes), batchObjects);
      if (!Array.isArray(batch)) throw new Error("not a list of frames");
      rest = rest.subarray(this.#neededBytes);
      for (const frame of batch) if (!this.#closed) this.#events.frame(frame);
    }
    this.#parts = rest.length > 0 ? [rest] : [];
    this.#partsBytes = rest.length;
    this.#unjoinedParts = 0;
  }
}

/** Checks a frame against the schema of its kind. */
export function parseFrame<S extends v.GenericSchema>(schemas: Record<string, S>, frame: unknown): v.InferOutput<S> {
  const kind = isObject(frame) && typeof frame.kind === "string" ? frame.kind : "";
  const schema = Object.hasOwn(schemas, kind) ? schemas[kind] : undefined;
  if (!schema) throw new AfterseqError("invalid", `A frame is of no known kind: ${JSON.stringify(kind.slice(0, 40))}.`);
  return parse(schema, frame, "frame");
}
