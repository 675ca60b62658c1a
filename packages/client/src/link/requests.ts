import { AfterseqError, limits, type ServerFrame } from "#core";

export type Reply = Exclude<ServerFrame, { kind: "welcome" | "refused" | "failed" }>;

/** What waits for the frames that carry one id. */
export interface Receiver {
  reply(frame: Reply): void;
  fail(error: AfterseqError): void;
}

export const unexpected = ({ kind }: Reply): AfterseqError =>
  new AfterseqError("invalid", `The host sent a stray "${kind}" frame.`);

/** A link's requests that get one answer each. They wait here, in order, while the host has as many as it takes. */
export class Requests {
  readonly #receivers: Map<number, Receiver>;
  readonly #newId: () => number;
  readonly #held = new Set<() => void>();
  #count = 0;
  #bytes = 0;
  #error: AfterseqError | undefined;

  constructor(receivers: Map<number, Receiver>, newId: () => number) {
    this.#receivers = receivers;
    this.#newId = newId;
  }

  /** If `take` throws, the link is broken, and the request fails with it. */
  add(bytes: number, send: (id: number) => void, take: (frame: Reply) => void, reject: (error: unknown) => void): void {
    if (this.#held.size === 0 && this.#hasRoom) this.#start(bytes, send, take, reject);
    else this.#held.add(() => this.#start(bytes, send, take, reject));
  }

  /** Fails the held requests, and any later one. */
  end(error: AfterseqError): void {
    this.#error = error;
    this.#release();
  }

  get #hasRoom(): boolean {
    return !!this.#error || (this.#count < limits.requestsPerLink / 2 && this.#bytes < limits.appendBytes / 4);
  }

  #start(
    bytes: number,
    send: (id: number) => void,
    take: (frame: Reply) => void,
    reject: (error: unknown) => void,
  ): void {
    if (this.#error) {
      reject(this.#error);
      return;
    }
    const id = this.#newId();
    const fail = (error: unknown): void => {
      reject(error);
      this.#finish(id, bytes);
    };
    const reply = (frame: Reply): void => {
      take(frame);
      this.#finish(id, bytes);
    };
    this.#count += 1;
    this.#bytes += bytes;
    this.#receivers.set(id, { reply, fail });
    try {
      send(id);
    } catch (error) {
      fail(error);
    }
  }

  #finish(id: number, bytes: number): void {
    this.#receivers.delete(id);
    this.#count -= 1;
    this.#bytes -= bytes;
    if (this.#held.size > 0) this.#release();
  }

  #release(): void {
    for (const start of this.#held) {
      if (!this.#hasRoom) return;
      this.#held.delete(start);
      start();
    }
  }
}
