import {
  AfterseqError,
  type Attachment,
  type AttachRequest,
  type Channel,
  creditFor,
  isLast,
  limits,
  pageFrame,
  type ServerFrame,
  type Source,
} from "#core";

interface Attached {
  id: number;
  request: AttachRequest;
  attachment: Attachment;
  /** What may still be sent before the reader takes some. */
  creditBytes: number;
  /** Whether a pull may find something. */
  woken: boolean;
  /** Whether it is in line or being pulled. */
  busy: boolean;
  pull: Job;
}

type Job = () => Promise<void>;

/** Jobs that wait their turn, a few at a time. */
interface Lane {
  waiting: Job[];
  free: number;
}

/**
 * Decides when a link reads. Nothing is read while the socket is congested, and attaches take turns a page at a time.
 * So a slow reader costs a few pages of memory, loses nothing, and holds nobody up.
 */
export class Pump {
  readonly #channel: Channel<ServerFrame>;
  readonly #attaches = new Map<number, Attached>();
  readonly #reads: Lane = { waiting: [], free: 4 };
  /** A call can wait long for something else, so calls have a wider lane of their own. */
  readonly #calls: Lane = { waiting: [], free: 64 };

  constructor(channel: Channel<ServerFrame>) {
    this.#channel = channel;
  }

  read(job: Job): Promise<void> {
    return this.#inTurn(this.#reads, job);
  }

  call(job: Job): Promise<void> {
    return this.#inTurn(this.#calls, job);
  }

  attach(id: number, source: Source, request: AttachRequest): void {
    this.detach(id);
    if (this.#attaches.size >= limits.attachesPerLink) {
      throw new AfterseqError("busy", `A link has at most ${limits.attachesPerLink} attaches.`);
    }
    const attachment = source.attach(request, () => {
      const attached = this.#attaches.get(id);
      if (!attached) return;
      attached.woken = true;
      this.#line(attached);
    });
    const pull = (): Promise<void> => this.#pull(attached);
    const attached: Attached = {
      id,
      request,
      attachment,
      creditBytes: limits.attachWindowBytes,
      woken: true,
      busy: false,
      pull,
    };
    this.#attaches.set(id, attached);
    this.#line(attached);
  }

  credit(id: number, bytes: number): void {
    const attached = this.#attaches.get(id);
    if (!attached) return;
    attached.creditBytes += bytes;
    this.#line(attached);
  }

  detach(id: number): void {
    this.#attaches.get(id)?.attachment.close();
    this.#attaches.delete(id);
  }

  run(): void {
    this.#runLane(this.#calls);
    this.#runLane(this.#reads);
  }

  close(): void {
    for (const id of this.#attaches.keys()) this.detach(id);
    this.#reads.waiting = [];
    this.#calls.waiting = [];
  }

  #inTurn(lane: Lane, job: Job): Promise<void> {
    return new Promise((resolve, reject) => {
      lane.waiting.push(() => job().then(resolve, reject));
      this.#runLane(lane);
    });
  }

  #runLane(lane: Lane): void {
    while (lane.free > 0 && lane.waiting.length > 0 && !this.#channel.congested) void this.#work(lane);
  }

  async #work(lane: Lane): Promise<void> {
    lane.free -= 1;
    while (lane.waiting.length > 0 && !this.#channel.congested) await lane.waiting.shift()?.();
    lane.free += 1;
  }

  #line(attached: Attached): void {
    if (attached.busy || !attached.woken || attached.creditBytes <= 0) return;
    attached.busy = true;
    this.#reads.waiting.push(attached.pull);
    this.#runLane(this.#reads);
  }

  async #pull(attached: Attached): Promise<void> {
    const { id } = attached;
    const current = (): boolean => this.#attaches.get(id) === attached;
    attached.woken = false;
    try {
      const delivery = current() ? await attached.attachment.pull() : undefined;
      if (!current()) return;
      if (delivery?.kind === "page") {
        const bytes = creditFor(delivery.page);
        attached.creditBytes -= bytes;
        attached.woken = true;
        this.#channel.send(pageFrame(id, delivery.page, delivery.caughtUp), bytes);
      } else if (delivery) {
        this.#channel.send({ kind: "verdict", id, verdict: delivery.verdict });
      }
      attached.busy = false;
      if (delivery && isLast(delivery, attached.request)) this.detach(id);
      else this.#line(attached);
    } catch (error) {
      if (!current()) return;
      this.detach(id);
      this.#channel.send({ kind: "failed", id, error: AfterseqError.from(error).toJSON() });
    }
  }
}
