import {
  AfterseqError,
  type AppendRequest,
  type Attachment,
  type AttachRequest,
  bucketOf,
  bucketSums,
  type CallInput,
  type CallName,
  type CallOutput,
  type Cancel,
  Channel,
  type ClientFrame,
  type Cursor,
  creditFor,
  type Delivery,
  failedAttachment,
  isLast,
  Listeners,
  limits,
  type Page,
  type PageRequest,
  pageFromFrame,
  parse,
  parseCallOutput,
  parseFrame,
  parseJson,
  protocolVersion,
  RowsBody,
  type RowsUpdate,
  type Runtime,
  type Source,
  sameCursor,
  serverFrames,
  type WatchHints,
  type Wire,
} from "#core";
import { Appends } from "./appends.ts";
import { hostError, type Receiver, type Reply, Requests, unexpected } from "./requests.ts";

/** One connection to a host, for all its sessions. When it closes, everything on it fails with `unreachable`. */
export class Link implements Source {
  hostId: string | null = null;
  /** Resolves when the host has taken the token. */
  readonly welcomed: Promise<void>;
  /** Fires once, with the cause. */
  readonly closed = new Listeners<AfterseqError>();
  /** Fires whenever bytes arrive. */
  readonly heard = new Listeners();
  readonly #channel: Channel<ClientFrame>;
  readonly #runtime: Runtime;
  /** A frame whose id is not here belongs to something that is over. This is the one place that drops it. */
  readonly #receivers = new Map<number, Receiver>();
  #lastId = 0;
  #error: AfterseqError | undefined;
  readonly #requests: Requests;
  readonly #appends: Appends;

  constructor(wire: Wire, token: string, runtime: Runtime) {
    this.#runtime = runtime;
    this.#requests = new Requests(this.#receivers, () => ++this.#lastId);
    let welcome: () => void;
    this.welcomed = new Promise((resolve, reject) => {
      welcome = resolve;
      this.closed.add(reject);
    });
    this.#channel = new Channel(wire, runtime, {
      frame: (raw) => {
        const frame = parseFrame(serverFrames, raw);
        if (frame.kind === "refused") throw new AfterseqError(frame.error.code, frame.error.message);
        if (frame.kind === "welcome") {
          this.hostId = frame.hostId;
          welcome();
        } else if (frame.kind === "failed") {
          this.#receivers.get(frame.id)?.fail(hostError(frame.error));
        } else {
          this.#receivers.get(frame.id)?.reply(frame);
        }
      },
      heard: () => this.heard.emit(),
      closed: (error) => this.#end(error),
    });
    this.#appends = new Appends(this.#channel, this.#requests, runtime);
    this.#channel.send({ kind: "hello", version: protocolVersion, token });
  }

  /** False, and closed, if the host has been silent too long, as after this machine slept. */
  checkAlive(): boolean {
    return this.#channel.checkAlive();
  }

  close(error = new AfterseqError("unreachable", "The link was closed.")): void {
    this.#channel.close(error);
  }

  append(request: AppendRequest): Promise<Cursor> {
    return this.#appends.add(request);
  }

  page(request: PageRequest): Promise<Page> {
    return this.#request(
      0,
      (id) => this.#channel.send({ kind: "page", id, request }),
      (frame) => {
        const page = frame.kind === "page" ? pageFromFrame(frame) : undefined;
        if (!page || !sameCursor(page.end, request.before)) throw unexpected(frame);
        return page;
      },
    );
  }

  call<N extends CallName>(name: N, input: CallInput<N>): Promise<CallOutput<N>> {
    const json = JSON.stringify(input);
    return this.#request(
      json.length,
      (id) => this.#channel.sendText({ kind: "call", id, name, json }),
      (frame) => {
        if (frame.kind !== "reply") throw unexpected(frame);
        return parseCallOutput(name, parseJson(frame.json, "reply"));
      },
    );
  }

  attach(request: AttachRequest, wake: () => void): Attachment {
    if (this.#error) return failedAttachment(this.#error);
    const id = ++this.#lastId;
    const inbox: Delivery[] = [];
    let failure: AfterseqError | undefined;
    /** Bytes that the host has sent and has not been credited for, and those of them that were pulled. */
    let sentBytes = 0;
    let pulledBytes = 0;
    this.#receivers.set(id, {
      reply: (frame) => {
        if (frame.kind !== "page" && frame.kind !== "verdict") throw unexpected(frame);
        if (frame.kind === "page" && sentBytes >= limits.attachWindowBytes) throw unexpected(frame);
        const delivery: Delivery =
          frame.kind === "page"
            ? { kind: "page", page: pageFromFrame(frame), caughtUp: frame.caughtUp }
            : { kind: "verdict", verdict: frame.verdict };
        if (delivery.kind === "page") sentBytes += creditFor(delivery.page);
        if (isLast(delivery, request)) this.#receivers.delete(id);
        inbox.push(delivery);
        wake();
      },
      fail: (error) => {
        this.#receivers.delete(id);
        failure = error;
        wake();
      },
    });
    this.#channel.send({ kind: "attach", id, request });
    return {
      pull: async () => {
        const delivery = inbox.shift();
        if (!delivery && failure) throw failure;
        if (delivery?.kind === "page") pulledBytes += creditFor(delivery.page);
        if (pulledBytes >= limits.attachWindowBytes / 8 && this.#receivers.has(id)) {
          this.#channel.send({ kind: "credit", id, bytes: pulledBytes });
          // Now, so that the host reads the next page while this one is decoded.
          this.#channel.flush();
          sentBytes -= pulledBytes;
          pulledBytes = 0;
        }
        return delivery;
      },
      close: () => this.#detach(id),
    };
  }

  watch(listener: (update: RowsUpdate) => void, { known = [] }: WatchHints = {}): Cancel {
    const id = ++this.#lastId;
    // A few rows to a bucket: the sums cost about two bytes a row, and a changed row brings few others with it.
    const bucketCount = Math.min(Math.ceil(known.length / 4), 4096);
    const receiver: Receiver = {
      reply: (frame) => {
        if (frame.kind !== "rows") throw unexpected(frame);
        const body = parse(RowsBody, parseJson(frame.json, "rows"), "rows");
        if (body.kind === "change") return listener(body);
        const changed = body.changed && new Set(body.changed);
        const same = changed ? known.filter(({ address }) => !changed.has(bucketOf(address, bucketCount))) : [];
        listener({ kind: "list", rows: [...same, ...body.rows] });
      },
      fail: (error) => {
        if (this.#receivers.delete(id)) listener({ kind: "failed", error });
      },
    };
    this.#receivers.set(id, receiver);
    const error = this.#error;
    if (error) this.#runtime.soon(() => receiver.fail(error));
    this.#channel.send({ kind: "watch", id, buckets: bucketSums(known, bucketCount) });
    return () => this.#detach(id);
  }

  #detach(id: number): void {
    if (this.#receivers.delete(id)) this.#channel.send({ kind: "detach", id });
  }

  #request<T>(bytes: number, send: (id: number) => void, read: (frame: Reply) => T): Promise<T> {
    this.#appends.flush();
    return new Promise((resolve, reject) => {
      const take = (frame: Reply): true => {
        resolve(read(frame));
        return true;
      };
      this.#requests.add({ count: 1, bytes, send, take, reject });
    });
  }

  #end(cause: AfterseqError): void {
    const final = ["unreachable", "unauthorized", "incompatible", "closed"].includes(cause.code);
    const error = final ? cause : new AfterseqError("unreachable", `The link was dropped. ${cause.message}`, { cause });
    this.#error = error;
    this.#requests.end(error);
    this.closed.emit(error);
    for (const receiver of this.#receivers.values()) receiver.fail(error);
  }
}
