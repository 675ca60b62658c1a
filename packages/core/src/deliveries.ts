import { type Attachment, type AttachRequest, type Delivery, isLast, type Source } from "./source.ts";

type Result = IteratorResult<Delivery, undefined>;
const done: Result = { done: true, value: undefined };

/** Pulls an attach to its end, for one `for await`. Aborting `signal` ends it quietly. */
export function deliveries(source: Source, request: AttachRequest, signal?: AbortSignal): AsyncIterable<Delivery> {
  return { [Symbol.asyncIterator]: () => new Puller(source, request, signal) };
}

/** Not a generator: one that waits holds several promises, and with thousands of followers that is most of the work. */
class Puller implements AsyncIterator<Delivery, undefined> {
  readonly #request: AttachRequest;
  readonly #signal: AbortSignal | undefined;
  readonly #attachment: Attachment;
  #resolve: ((result: Result) => void) | undefined;
  #reject: ((error: unknown) => void) | undefined;
  #woken = false;
  /** Whether the reader waits, and the last pull found nothing. */
  #dry = false;
  #over = false;

  constructor(source: Source, request: AttachRequest, signal: AbortSignal | undefined) {
    this.#request = request;
    this.#signal = signal;
    this.#attachment = source.attach(request, this.#wake);
    signal?.addEventListener("abort", this.#wake);
  }

  next(): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
      this.#pull();
    });
  }

  async return(): Promise<Result> {
    this.#end();
    return done;
  }

  readonly #wake = (): void => {
    this.#woken = true;
    if (!this.#dry) return;
    this.#dry = false;
    // Not now: the source is in the middle of something.
    void Promise.resolve().then(this.#pull);
  };

  readonly #pull = (): void => {
    this.#woken = false;
    if (this.#over || this.#signal?.aborted) this.#take(undefined);
    else this.#attachment.pull().then(this.#take, this.#fail);
  };

  readonly #take = (delivery: Delivery | undefined): void => {
    if (this.#over || this.#signal?.aborted) {
      this.#end();
      this.#resolve?.(done);
    } else if (delivery) {
      if (isLast(delivery, this.#request)) this.#end();
      this.#resolve?.({ done: false, value: delivery });
    } else if (this.#woken) {
      this.#pull();
    } else {
      this.#dry = true;
    }
  };

  readonly #fail = (error: unknown): void => {
    this.#end();
    this.#reject?.(error);
  };

  #end(): void {
    if (this.#over) return;
    this.#over = true;
    this.#signal?.removeEventListener("abort", this.#wake);
    this.#attachment.close();
  }
}
