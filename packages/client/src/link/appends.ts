import {
  AfterseqError,
  AppendFramer,
  type AppendRequest,
  type Channel,
  type ClientFrame,
  type Cursor,
  type Runtime,
  unformed,
} from "#core";
import { hostError, type Reply, type Requests, unexpected } from "./requests.ts";

interface Waiting {
  generation: string;
  resolve(head: Cursor): void;
  reject(error: unknown): void;
}

/** A frame takes half of what is in flight, so that the caller works on one half while the host commits the other. */
const minFrameAppends = 32;
const maxFrameAppends = 512;
const frameChars = 30 * 1024;

/** Sends the appends of one tick as few frames, and gives each caller its own answer. */
export class Appends {
  readonly #channel: Channel<ClientFrame>;
  readonly #requests: Requests;
  readonly #runtime: Runtime;
  readonly #framer = new AppendFramer();
  #gathered: AppendRequest[] = [];
  #waiting: (Waiting | undefined)[] = [];
  #chars = 0;
  #scheduled = false;

  constructor(channel: Channel<ClientFrame>, requests: Requests, runtime: Runtime) {
    this.#channel = channel;
    this.#requests = requests;
    this.#runtime = runtime;
  }

  add(request: AppendRequest): Promise<Cursor> {
    return new Promise((resolve, reject) => {
      const text = unformed(request.json);
      // The frame would mend it in silence, and the host never see that it was broken.
      if (!text.isWellFormed()) throw new AfterseqError("invalid", "An append takes well-formed JSON text.");
      if (this.#chars + text.length > frameChars) this.#sendNow();
      this.#chars += text.length;
      this.#gathered.push(request);
      const count = this.#waiting.push({ generation: request.generation, resolve, reject });
      if (count >= Math.min(Math.max(minFrameAppends, this.#requests.count / 2), maxFrameAppends)) this.#sendNow();
      if (this.#scheduled) return;
      this.#scheduled = true;
      this.#runtime.soon(() => {
        this.#scheduled = false;
        this.#sendNow();
      });
    });
  }

  /** Anything else that is sent must come after this, to keep its place. */
  flush(): void {
    const [gathered, waiting, bytes] = [this.#gathered, this.#waiting, this.#chars];
    if (gathered.length === 0) return;
    this.#gathered = [];
    this.#waiting = [];
    this.#chars = 0;
    let left = waiting.length;
    const answered = (index: number | undefined, frame: Reply): Waiting => {
      const one = waiting[index ?? -1];
      if (!one || index === undefined) throw unexpected(frame);
      waiting[index] = undefined;
      left -= 1;
      return one;
    };
    this.#requests.add({
      count: waiting.length,
      bytes,
      send: (id) => this.#channel.send(this.#framer.frame(id, gathered.splice(0)), bytes),
      take(frame) {
        if (frame.kind !== "appended" || frame.heads.length % 3 !== 0) throw unexpected(frame);
        const { heads, failures } = frame;
        for (let i = 0; i < heads.length; i += 3) {
          const { generation, resolve } = answered(heads[i], frame);
          resolve({ generation, seq: heads[i + 1] ?? 0, digest: heads[i + 2] ?? 0 });
        }
        for (const [index, failure] of failures) answered(index, frame).reject(hostError(failure));
        return left === 0;
      },
      reject(error) {
        for (const one of waiting) one?.reject(error);
      },
    });
  }

  /** So that the host works on these while the caller makes more. */
  #sendNow(): void {
    this.flush();
    this.#channel.flush();
  }
}
