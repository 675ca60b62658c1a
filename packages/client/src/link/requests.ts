import { AfterseqError, type Failure, limits, type ServerFrame } from "#core";

export type Reply = Exclude<ServerFrame, { kind: "welcome" | "refused" | "failed" }>;

/** What waits for the frames that carry one id. */
export interface Receiver {
  reply(frame: Reply): void;
  fail(error: AfterseqError): void;
}

export const unexpected = ({ kind }: Reply): AfterseqError =>
  new AfterseqError("invalid", `The host sent a stray "${kind}" frame.`);

/** If the host's journal or mux has closed, that is nothing of ours: to us it is out of reach. */
export const hostError = ({ code, message }: Failure): AfterseqError =>
  new AfterseqError(code === "closed" ? "unreachable" : code, message);

interface Request {
  /** How many it counts as at the host. */
  count: number;
  bytes: number;
  send(id: number): void;
  /** Says whether the answer is complete. If it throws, the link is broken, and the request fails with it. */
  take(frame: Reply): boolean;
  reject(error: unknown): void;
}

/** A link's requests that end with their answer. They wait here, in order, while the host has as many as it takes. */
export class Requests {
  /** How many the host has not answered. */
  count = 0;
  readonly #receivers: Map<number, Receiver>;
  readonly #newId: () => number;
  readonly #held = new Set<Request>();
  #bytes = 0;
  #error: AfterseqError | undefined;

  constructor(receivers: Map<number, Receiver>, newId: () => number) {
    this.#receivers = receivers;
    this.#newId = newId;
  }

  add(request: Request): void {
    if (this.#held.size === 0 && this.#hasRoom) this.#start(request);
    else this.#held.add(request);
  }

  /** Fails the held requests, and any later one. */
  end(error: AfterseqError): void {
    this.#error = error;
    this.#release();
  }

  get #hasRoom(): boolean {
    return !!this.#error || (this.count < limits.requestsPerLink / 2 && this.#bytes < limits.appendBytes / 4);
  }

  #start(request: Request): void {
    if (this.#error) {
      request.reject(this.#error);
      return;
    }
    const id = this.#newId();
    const fail = (error: unknown): void => {
      request.reject(error);
      this.#finish(id, request);
    };
    const reply = (frame: Reply): void => {
      if (request.take(frame)) this.#finish(id, request);
    };
    this.count += request.count;
    this.#bytes += request.bytes;
    this.#receivers.set(id, { reply, fail });
    try {
      request.send(id);
    } catch (error) {
      fail(error);
    }
  }

  #finish(id: number, { count, bytes }: Request): void {
    this.#receivers.delete(id);
    this.count -= count;
    this.#bytes -= bytes;
    if (this.#held.size > 0) this.#release();
  }

  #release(): void {
    for (const request of this.#held) {
      if (!this.#hasRoom) return;
      this.#held.delete(request);
      this.#start(request);
    }
  }
}
