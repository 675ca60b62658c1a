import PQueue from "p-queue";
import * as v from "valibot";
import { AfterseqError, type Cancel, Listeners, type PeerStatus, type Row, type RowsUpdate, SessionId } from "#core";
import type { Catalog } from "../catalog.ts";
import type { Entry } from "../copies/copy-store.ts";
import type { Stored } from "../copies/stored.ts";
import type { Link } from "../link/link.ts";
import { Redialer } from "../link/redialer.ts";
import { PeerSession } from "./peer-session.ts";

const fetchConcurrency = 16;
/** How often the time that a quiet peer was last heard is saved. */
const heardSaveMs = 30_000;

/** Another host as this machine knows it: the link to it, and its sessions. */
export class Peer implements Entry {
  readonly name: string;
  readonly key: string;
  readonly mux: Catalog;
  readonly redialer: Redialer;
  readonly sessions = new Map<string, PeerSession>();
  /** Fires when the peer or any of its sessions changes. */
  readonly changed = new Listeners();
  hostId: string | null = null;
  /** When its rows were last known to be current. */
  heardAt: number | null = null;
  /** Whether the link is up and has given its complete list. */
  linked = false;
  /** Count the lists that were asked for, and the last that came. */
  listsAsked = 0;
  listsGiven = 0;
  removed = false;
  readonly #fetches = new PQueue({ concurrency: fetchConcurrency });
  readonly #timers = new Set<Cancel>();
  #link: Link | undefined;
  #unwatch: Cancel | undefined;
  #cancelIdle: Cancel | undefined;
  #heardSavedAt = 0;
  #closed = false;

  constructor(name: string, mux: Catalog) {
    this.name = name;
    this.key = `peer/${name}`;
    this.mux = mux;
    this.redialer = new Redialer(mux.runtime);
    this.redialer.changed.add(() => this.#linkChanged());
  }

  /** A mirror has one peer with no name, whose addresses it shows as they are. */
  addressOf(id: string): string {
    return this.mux.mirror ? id : `${this.name}/${id}`;
  }

  /** Whether a dial or the first list is on its way. */
  get connecting(): boolean {
    return !this.linked && (this.redialer.state === "connecting" || this.redialer.state === "connected");
  }

  /** `cause`, as something that happened to this peer. */
  unreachable(cause: AfterseqError | undefined = this.redialer.error): AfterseqError {
    if (cause && cause.code !== "unreachable" && cause.code !== "unauthorized" && cause.code !== "incompatible")
      return cause;
    const who = this.mux.mirror ? "The host" : `Peer "${this.name}"`;
    return new AfterseqError(
      cause?.code ?? "unreachable",
      `${who} is out of reach. ${cause?.message ?? "It is being dialled."}`,
      { cause },
    );
  }

  linkOrThrow(): Link {
    if (!this.#link) throw this.unreachable();
    return this.#link;
  }

  /** Runs `use` on the link, dialling now if there is none. */
  withLink<T>(use: (link: Link) => T | Promise<T>): Promise<T> {
    this.#active();
    return this.redialer.withLink(use).catch((error) => {
      throw this.#link ? error : this.unreachable(AfterseqError.from(error));
    });
  }

  /** Queues work for the link. The highest priority goes first, and none goes far ahead of the disk. */
  fetch(work: () => Promise<void>, priority: number): void {
    void this.#fetches.add(() => this.mux.store.backlog?.then(work) ?? work(), { priority });
  }

  /** A timer that ends with the peer. */
  after(delayMs: number, run: () => void): Cancel {
    const cancel = (): void => {
      this.#timers.delete(cancel);
      stop();
    };
    const stop = this.mux.runtime.after(delayMs, () => {
      cancel();
      run();
    });
    this.#timers.add(cancel);
    if (this.#closed) cancel();
    return cancel;
  }

  /** Asks for the list again. The rows that it already has are not sent twice. */
  relist(): void {
    const known = [...this.sessions.values()].filter(({ state }) => state.listed).map(({ state }) => state.row);
    const asked = ++this.listsAsked;
    this.#unwatch?.();
    this.#unwatch = this.#link?.watch((update) => this.#receive(update, asked), { known });
  }

  /** The session at `row`'s address, made if it is new. */
  session(row: Row): PeerSession {
    let session = this.sessions.get(row.address);
    if (!session) {
      session = new PeerSession(this, row);
      this.sessions.set(row.address, session);
      this.mux.store.changed(session);
    }
    return session;
  }

  forget(session: PeerSession): void {
    if (this.sessions.get(session.id) === session) this.sessions.delete(session.id);
  }

  sessionChanged(session: PeerSession): void {
    this.mux.changed(session.address);
    this.changed.emit();
  }

  status(): PeerStatus {
    const { state, error, options } = this.redialer;
    return {
      name: this.name,
      state: this.connecting ? "connecting" : state,
      error: error?.toJSON() ?? null,
      hostId: this.hostId,
      canWake: options?.wake !== undefined,
      sessions: this.sessions.size,
      syncedAt: this.heardAt,
    };
  }

  stored(): Stored<"peer"> | null {
    return this.removed ? null : { kind: "peer", name: this.name, hostId: this.hostId, heardAt: this.heardAt };
  }

  close(): void {
    this.#closed = true;
    this.redialer.close();
    for (const cancel of this.#timers) cancel();
  }

  #linkChanged(): void {
    const { link } = this.redialer;
    if (link !== this.#link) {
      this.#link = link;
      this.#unwatch?.();
      this.#cancelIdle?.();
      if (this.linked) this.mux.store.changed(this);
      this.linked = false;
      for (const session of this.sessions.values()) {
        if (session.state.linked) session.receive({ kind: "unlinked" });
        session.backfill.retry();
      }
      link?.heard.add(() => this.#heard());
      if (link) this.relist();
    }
    this.changed.emit();
    this.mux.peerChanged(this);
  }

  #heard(): void {
    if (!this.linked) return;
    this.heardAt = this.mux.runtime.now();
    if (Math.abs(this.heardAt - this.#heardSavedAt) < heardSaveMs) return;
    this.#heardSavedAt = this.heardAt;
    this.mux.store.changed(this);
  }

  #receive(update: RowsUpdate, asked: number): void {
    if (update.kind === "failed") {
      this.#link?.close(update.error);
      return;
    }
    if (update.kind === "change" && !this.linked) return;
    // Only a mirror goes two hops. Two daemons that are each other's peers would otherwise copy in circles.
    const rows = update.rows.filter(({ address }) => this.mux.mirror || v.is(SessionId, address));
    const present = new Set(rows.map(({ address }) => address));
    const removed =
      update.kind === "change" ? update.removed : [...this.sessions.keys()].filter((id) => !present.has(id));
    // The queue starts its first few as they come, so the most recent must come first.
    for (const row of rows.sort((a, b) => b.updatedAt - a.updatedAt)) {
      const arrived = row.moves !== undefined && !this.sessions.has(row.address);
      const session = this.session(row);
      const awaitsCopy = arrived && update.kind === "change" && this.mux.moves.expectsCopy(session);
      session.receive({ kind: "row", row, awaitsCopy });
      if (arrived && this.mux.mirror) this.mux.views.follow(row.generation, session.address);
    }
    for (const id of removed) {
      if (this.mux.mirror) this.mux.moves.followGeneration(id);
      this.sessions.get(id)?.receive({ kind: "row", row: null });
    }
    this.#active();
    if (update.kind === "change") return;
    // Only now, or a copy that this list outdates would count as current until this moment.
    this.heardAt = this.mux.runtime.now();
    this.hostId = this.#link?.hostId ?? null;
    this.linked = true;
    this.listsGiven = asked;
    this.mux.store.changed(this);
    this.changed.emit();
    this.mux.peerChanged(this);
  }

  /** Starts the wait for an idle link anew. */
  #active(): void {
    const idleMs = this.redialer.options?.idleMs;
    if (idleMs === undefined) return;
    this.#cancelIdle?.();
    this.#cancelIdle = this.after(idleMs, () => {
      // A turn can run for long without a record, and its machine must not suspend under it.
      const working = [...this.sessions.values()].some(
        ({ state }) => state.row.status === "running" && state.row.agent !== null,
      );
      if (working || this.#fetches.pending > 0) this.#active();
      else this.redialer.rest();
    });
  }
}
