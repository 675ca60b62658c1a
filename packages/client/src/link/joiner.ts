import type { AppendRequest, Head, Runtime } from "#core";

interface Waiting {
  request: AppendRequest;
  resolve(head: Head): void;
  reject(error: unknown): void;
}

type Send = (request: AppendRequest, resolve: Waiting["resolve"], reject: Waiting["reject"]) => void;

/** Small enough that the host works on one while the caller makes the next. */
export const joinedAppends = 256;
const joinedChars = 56 * 1024;

/** Sends a tick's consecutive appends to one session as one, and gives each caller its own cursor. */
export class Joiner {
  readonly #runtime: Runtime;
  readonly #send: Send;
  #waiting: Waiting[] = [];
  #chars = 0;
  #scheduled = false;

  constructor(runtime: Runtime, send: Send) {
    this.#runtime = runtime;
    this.#send = send;
  }

  append(request: AppendRequest): Promise<Head> {
    return new Promise((resolve, reject) => {
      const joinable = request.parts?.length === 1 && request.key === undefined && !request.ifCursor && !request.times;
      const last = this.#waiting[0]?.request;
      if (!joinable || last?.generation !== request.generation || last.address !== request.address) this.flush();
      if (!joinable) return this.#send(request, resolve, reject);
      this.#chars += request.json.length;
      if (this.#waiting.push({ request, resolve, reject }) === joinedAppends || this.#chars >= joinedChars)
        this.flush();
      if (this.#scheduled) return;
      this.#scheduled = true;
      this.#runtime.soon(() => {
        this.#scheduled = false;
        this.flush();
      });
    });
  }

  /** Anything else that is sent must come after this, to keep its place. */
  flush(): void {
    const waiting = this.#waiting;
    const [first] = waiting;
    if (!first) return;
    this.#waiting = [];
    this.#chars = 0;
    const { address, generation, json } = first.request;
    if (waiting.length === 1) {
      this.#send({ address, generation, json }, first.resolve, first.reject);
      return;
    }
    const parts = waiting.map(({ request }) => request.parts?.[0] ?? 0);
    const joined = `[${waiting.map(({ request }) => request.json.slice(1, -1)).join()}]`;
    const resolve = ({ seq: lastSeq, digests = [] }: Head): void => {
      let seq = parts.reduce((start, count) => start - count, lastSeq);
      waiting.forEach((each, i) => {
        seq += parts[i] ?? 0;
        each.resolve({ generation, seq, digest: digests[i] ?? 0 });
      });
    };
    this.#send({ address, generation, json: joined, parts }, resolve, (error) => {
      for (const { reject } of waiting) reject(error);
    });
  }
}
