import {
  type AfterseqError,
  type Attachment,
  type AttachRequest,
  type Cursor,
  type Delivery,
  isLast,
  Pacer,
  type Runtime,
  sameCursor,
} from "#core";
import type { Reader } from "./reader.ts";

interface Feed {
  /** Counts the times that its followers were woken. */
  version: number;
  wakes: Set<() => void>;
  /** The last read of a follower that had caught up. The others are at the same place, and share it. */
  shared?: { cursor: Cursor; newest: boolean; delivery: Promise<Delivery> } | undefined;
}

/**
 * After waking followers, the next round waits this long for each. A few are never held back. Thousands get their
 * records in fewer, fuller pages, and leave the writers time to write.
 */
const pausePerWakeMs = 0.04;
const maxPauseMs = 400;

/** The attaches of a journal. Nothing is pushed or queued for them: a commit wakes them, and each pulls at its own pace. */
export class Followers {
  readonly #reader: Reader;
  readonly #feeds = new Map<string, Feed>();
  readonly #unwoken = new Set<Feed>();
  readonly #pacer: Pacer;
  #resets = 0;
  #ended: AfterseqError | undefined;

  constructor(reader: Reader, runtime: Runtime) {
    this.#reader = reader;
    this.#pacer = new Pacer(runtime, () => Math.min(this.#wake() * pausePerWakeMs, maxPauseMs));
  }

  attach(request: AttachRequest, onWake: () => void): Attachment {
    const { address, newest } = request;
    const feed = this.#feeds.get(address) ?? { version: 0, wakes: new Set() };
    this.#feeds.set(address, feed);
    const wake = (): void => onWake();
    feed.wakes.add(wake);
    let { cursor } = request;
    /** The count of resets when the cursor was last found on its history. */
    let judgedAt: number | undefined;
    /** The feed's version when this attach last reached the head. */
    let caughtUpAt: number | undefined;

    const close = (): void => {
      if (feed.wakes.delete(wake) && feed.wakes.size === 0) this.#feeds.delete(address);
    };
    const read = (): Promise<Delivery> => {
      const judged = judgedAt === this.#resets;
      if (caughtUpAt === undefined || !judged) return this.#reader.deliver({ ...request, cursor }, judged);
      if (feed.shared?.newest !== newest || !sameCursor(feed.shared.cursor, cursor)) {
        feed.shared = { cursor, newest, delivery: this.#reader.deliver({ ...request, cursor }, true) };
      }
      return feed.shared.delivery;
    };
    const pull = async (): Promise<Delivery | undefined> => {
      if (this.#ended) throw this.#ended;
      const { version } = feed;
      const resets = this.#resets;
      if (caughtUpAt === version || !feed.wakes.has(wake)) return undefined;
      const delivery = await read();
      if (isLast(delivery, request)) close();
      if (delivery.kind === "verdict") return delivery;
      const news = caughtUpAt === undefined || delivery.page.blocks.length > 0;
      cursor = delivery.page.end;
      judgedAt = resets;
      caughtUpAt = delivery.caughtUp ? version : undefined;
      return news ? delivery : undefined;
    };
    return { pull, close };
  }

  changed(id: string): void {
    const feed = this.#feeds.get(id);
    if (feed) this.#unwoken.add(feed);
  }

  /** Wakes the followers of what has changed: now, or at the end of the present pause. */
  flush(): void {
    this.#pacer.run();
  }

  /** Any history may have changed, so every attach is judged afresh. */
  allChanged(): void {
    this.#resets += 1;
    for (const id of this.#feeds.keys()) this.changed(id);
    this.#wake();
  }

  end(error: AfterseqError): void {
    this.#ended = error;
    this.#pacer.cancel();
    this.allChanged();
  }

  /** Gives the number of followers. */
  #wake(): number {
    let count = 0;
    for (const feed of this.#unwoken) {
      feed.version += 1;
      feed.shared = undefined;
      count += feed.wakes.size;
      for (const wake of feed.wakes) wake();
    }
    this.#unwoken.clear();
    return count;
  }
}
