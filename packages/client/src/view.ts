import {
  AfterseqError,
  type Cancel,
  type Cursor,
  type Freshness,
  formatCursor,
  hasCode,
  isStub,
  Listeners,
  limits,
  type OutboxItem,
  type Page,
  type Row,
  recordsOf,
  type SessionRecord,
  sameCursor,
} from "#core";
import type { Catalog } from "./catalog.ts";
import type { Chat } from "./chat.ts";
import { readOlder } from "./reads.ts";
import { Window } from "./window.ts";

/** What a UI draws. */
export interface ViewSnapshot {
  /** Null while the session is not known. */
  readonly row: Row | null;
  /** One unbroken run of one history. */
  readonly records: readonly SessionRecord[];
  /** The place after `records`: what to send with a prompt or an answer. */
  readonly cursor: string | null;
  readonly freshness: Freshness;
  readonly syncedAt: number | null;
  /** Whether the session has records before these. */
  readonly hasOlder: boolean;
  /** Whether records are being read, at the start or for `loadOlder`. */
  readonly loading: boolean;
  /** Why older records could not be read: the copy does not reach them, and their host is out of reach. */
  readonly olderError: AfterseqError | null;
  readonly outbox: readonly OutboxItem[];
  /** Why it is not live. */
  readonly error: AfterseqError | null;
}

/** A chat that keeps itself current. `subscribe` and `getSnapshot` fit React's `useSyncExternalStore` as they are. */
export interface View {
  readonly subscribe: (listener: () => void) => Cancel;
  /** The same object until something changes. */
  readonly getSnapshot: () => ViewSnapshot;
  /** Adds older records, from the copy or else from the host. A failure shows as `olderError`. */
  readonly loadOlder: () => Promise<void>;
  /** Fetches an event that was too big for the copy, in place of its stub. */
  readonly loadStub: (seq: number) => Promise<void>;
  readonly close: () => void;
}

/** A view that only follows lets its oldest records go when it has twice this many. After `loadOlder` it keeps all. */
const followedRecords = 5000;
/** Likewise for their size, which also ends each read of older ones. */
const followedBytes = limits.eventBytes;
const noRecords: readonly SessionRecord[] = [];

export class ChatView implements View {
  address: string;
  /** The generation that it showed last. */
  generation: string | undefined;
  readonly #mux: Catalog;
  readonly #listeners = new Listeners();
  readonly #onClose: () => void;
  #window: Window | undefined;
  /** The history that the window is of. */
  #history: object | undefined;
  #loading: { window: Window; done: Promise<void> } | undefined;
  #olderError: AfterseqError | null = null;
  #keepsAll = false;
  #wasLive = false;
  #snapshot: ViewSnapshot | undefined;
  #notifying = false;
  #closed = false;

  constructor(mux: Catalog, address: string, onClose: () => void) {
    this.#mux = mux;
    this.address = address;
    this.#onClose = onClose;
  }

  readonly subscribe = (listener: () => void): Cancel => this.#listeners.add(listener);

  readonly getSnapshot = (): ViewSnapshot => {
    this.#mux.find(this.address).peer?.redialer.link?.checkAlive();
    this.#snapshot ??= this.#draw();
    return this.#snapshot;
  };

  readonly loadOlder = async (): Promise<void> => {
    this.#keepsAll = true;
    const window = this.#window;
    if (window) await this.#load(window, window.size + limits.windowRecords, window.rawBytes + followedBytes);
  };

  readonly loadStub = async (seq: number): Promise<void> => {
    const window = this.#window;
    const before = window?.cutAt(seq);
    if (!window || !before) return;
    const { peer, id } = this.#mux.resolve(this.address);
    const page = await peer.linkOrThrow().page({ address: id, before, afterSeq: seq - 1 });
    // A mux on the way answers from its own copy, which has the same stub.
    if (page.blocks.some(isStub))
      throw new AfterseqError("unreachable", "Its host is out of reach. Try again when it is back.");
    for (const record of recordsOf(page)) window.replace(record);
    this.#redraw();
  };

  readonly close = (): void => {
    if (this.#closed) return;
    this.#closed = true;
    this.#snapshot = undefined;
    this.#onClose();
  };

  /** A page that the sync state has accepted for `chat`. */
  page(chat: Chat, page: Page): void {
    const window = this.#history === chat.history ? this.#window : undefined;
    if (window && window.size > 0 && sameCursor(window.end, page.start)) {
      window.append(page);
      const overgrown = window.size > 2 * followedRecords || window.rawBytes > 2 * followedBytes;
      if (overgrown && !this.#keepsAll) window.shrink(followedRecords, followedBytes);
    } else {
      // It starts, or jumps, with the end of this page, so that it is not empty while the rest is read.
      const first = page.blocks.findLastIndex(({ start }) => page.end.seq - start.seq >= limits.windowRecords);
      const fresh = new Window(page.end);
      fresh.prepend(page.blocks.slice(Math.max(0, first)));
      this.#show(chat, fresh);
    }
    this.changed();
  }

  /** Something at its address has changed. */
  changed(): void {
    if (this.#closed) return;
    const chat = this.#mux.chat(this.address);
    const end = chat?.end;
    const window = this.#window;
    const outdated = window?.size === 0 && end && !sameCursor(window.end, end);
    if (!chat || !end) this.#window = undefined;
    else if (!window || outdated || chat.history !== this.#history) this.#show(chat, new Window(end));
    const live = this.#mux.session(this.address)?.state.caughtUp ?? false;
    // What the copy lacked, the host can give now.
    if (live && !this.#wasLive) this.#olderError = null;
    this.#wasLive = live;
    if (this.#window && !this.#olderError) void this.#load(this.#window, limits.windowRecords, followedBytes);
    this.#redraw();
  }

  #show(chat: Chat, window: Window): void {
    this.#window = window;
    this.generation = window.end.generation;
    this.#history = chat.history;
    this.#olderError = null;
    this.#keepsAll = false;
  }

  /** Reads backwards until the window has `count` records or `rawBytes`, or reaches the start. */
  #load(window: Window, count: number, rawBytes: number): Promise<void> {
    if (this.#loading?.window === window) return this.#loading.done;
    const wanted = (): boolean =>
      this.#window === window &&
      !this.#closed &&
      window.size < count &&
      window.rawBytes < rawBytes &&
      window.start.seq > 0;
    if (!wanted()) return Promise.resolve();
    const load = async (): Promise<void> => {
      let error: AfterseqError | null = null;
      try {
        while (wanted()) {
          const before: Cursor = window.start;
          const page = await readOlder(this.#mux, { address: this.address, before, records: count - window.size });
          if (page.blocks.length === 0) throw new AfterseqError("damaged", "The host sent an empty page.");
          if (sameCursor(window.start, before)) window.prepend(page.blocks);
          this.#redraw();
        }
      } catch (thrown) {
        error = AfterseqError.from(thrown);
      }
      if (this.#loading?.window === window) this.#loading = undefined;
      if (this.#window !== window) return;
      this.#olderError = error;
      if (hasCode(error, "storage", "busy", "internal") || (error && this.#wasLive && window.size === 0))
        this.#retryLater();
      this.#redraw();
    };
    this.#loading = { window, done: Promise.resolve().then(load) };
    this.#redraw();
    return this.#loading.done;
  }

  #retryLater(): void {
    this.#mux.find(this.address).peer?.after(limits.redialWatchedMs, () => {
      this.#olderError = null;
      this.changed();
    });
  }

  #redraw(): void {
    this.#snapshot = undefined;
    if (this.#notifying) return;
    this.#notifying = true;
    this.#mux.runtime.soon(() => {
      this.#notifying = false;
      if (!this.#closed) this.#listeners.emit();
    });
  }

  #draw(): ViewSnapshot {
    const { address } = this;
    const { peer } = this.#mux.find(address);
    const row = this.#mux.chat(address)?.row() ?? null;
    const window = this.#window;
    const unread = window !== undefined && window.size === 0 && window.end.seq > 0;
    const freshness = this.#closed ? "stale" : (row?.freshness ?? "stale");
    const failure = row?.error ?? this.#mux.session(address)?.state.error;
    let error = failure ? new AfterseqError(failure.code, failure.message) : null;
    if (!error && !peer?.connecting && (!row || (peer && !peer.linked))) error = this.#mux.missing(address);
    return {
      row,
      records: window?.records ?? noRecords,
      cursor: window ? formatCursor(window.end) : null,
      freshness: freshness === "live" && unread ? "syncing" : freshness,
      syncedAt: row?.syncedAt ?? null,
      hasOlder: window ? window.start.seq > 0 : (row?.lastSeq ?? 0) > 0,
      loading: window ? this.#loading?.window === window : freshness === "syncing" || (peer?.connecting ?? false),
      olderError: this.#olderError,
      outbox: row?.outbox ?? this.#mux.outbox.summaries(address),
      error,
    };
  }
}
