import {
  type AfterseqError,
  type Attachment,
  type AttachRequest,
  type Cursor,
  type Delivery,
  isLast,
  sameCursor,
} from "#core";
import type { Reader } from "./reader.ts";

interface Feed {
  /** Counts the session's commits. */
  version: number;
  wakes: Set<() => void>;
  /** The last read of a follower that had caught up. The others are at the same place, and share it. */
  shared?: { cursor: Cursor; newest: boolean; delivery: Promise<Delivery> } | undefined;
}

/** The attaches of a journal. Nothing is pushed or queued for them: a commit wakes them, and each pulls at its own pace. */
export class Followers {
  readonly #reader: Reader;
  readonly #feeds = new Map<string, Feed>();
  #resets = 0;
  #ended: AfterseqError | undefined;

  constructor(reader: Reader) {
    this.#reader = reader;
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
    if (!feed) return;
    feed.version += 1;
    feed.shared = undefined;
    for (const wake of feed.wakes) wake();
  }

  /** Any history may have changed, so every attach is judged afresh. */
  allChanged(): void {
    this.#resets += 1;
    for (const id of this.#feeds.keys()) this.changed(id);
  }

  end(error: AfterseqError): void {
    this.#ended = error;
    this.allChanged();
  }
}
