import { type Cursor, headOf, type Page, type Rescue, type Row } from "#core";
import type { Chat } from "../chat.ts";
import type { Tenant } from "../copies/budget.ts";
import type { Span } from "../copies/copy.ts";
import type { Entry } from "../copies/copy-store.ts";
import { isRun, RescuedCopy } from "../copies/rescued-copy.ts";
import { RunReader } from "../copies/run-reader.ts";
import { endsAt, SessionCopy } from "../copies/session-copy.ts";
import { loadSpans, type Stored, storeSpans } from "../copies/stored.ts";
import { Backfill } from "./backfill.ts";
import type { Peer } from "./peer.ts";
import { shownRow } from "./shown-row.ts";
import { type CopyEffect, SyncDriver } from "./sync-driver.ts";
import { type Demand, isHidden, isOver, type SyncInput, type SyncState } from "./sync-state.ts";

/** One session of one peer: its copy, and what the sync state, the budget and the user do to that. */
export class PeerSession implements Chat, Entry, Tenant {
  readonly address: string;
  readonly key: string;
  readonly copy: SessionCopy;
  readonly backfill: Backfill;
  history: object = {};
  readonly #peer: Peer;
  #judgings = 0;
  readonly #sync: SyncDriver;
  /** The last row of the copy's own generation, which a rescue needs once the host lists another. */
  copyRow: Row;
  /** When it was last current, for the times that it is not. */
  #syncedAt: number | null = null;

  constructor(peer: Peer, row: Row) {
    const { store, budget } = peer.mux;
    this.#peer = peer;
    this.address = peer.addressOf(row.address);
    this.key = `session/${this.address}`;
    this.#sync = new SyncDriver(peer, row, {
      canRescue: () => this.canRescue,
      stepping: () => {
        this.#syncedAt = this.syncedAt;
      },
      apply: (effect, page) => this.#apply(effect, page),
      stepped: (before) => this.#stepped(before),
      settled: () => this.#settled(),
    });
    this.copyRow = row;
    this.copy = new SessionCopy(store, budget, {
      maxBytes: () => Math.max(budget.bounds.copyBytes, this.copy.pinned ? budget.keptRoomFor(this) : 0),
      changed: () => this.#copyChanged(),
      damaged: () => this.#copyReplaced(),
    });
    this.backfill = new Backfill(peer, this);
  }

  get state(): SyncState {
    return this.#sync.state;
  }

  /** Whether its state is about to change, and so says nothing yet on how a sync has gone. */
  get unsettled(): boolean {
    return this.#sync.busy || this.#judgings > 0;
  }

  /** The session's address on its peer. */
  get id(): string {
    return this.state.row.address;
  }

  get end(): Cursor | null {
    return isHidden(this.state) ? null : this.state.cursor;
  }

  get spans(): readonly Span[] {
    return this.copy.spans;
  }

  get bytes(): number {
    return this.copy.bytes;
  }

  get kept(): boolean {
    return this.copy.pinned;
  }

  get fetchable(): boolean {
    return this.state.linked && !this.state.halted;
  }

  get inReach(): boolean {
    return this.fetchable && this.state.row.freshness !== "stale";
  }

  get updatedAt(): number {
    return this.state.row.updatedAt;
  }

  get canRescue(): boolean {
    const { mirror, budget } = this.#peer.mux;
    return mirror || this.bytes === 0 || this.bytes <= budget.keptRoomFor(this);
  }

  /** A copy that equals its row was current when its peer was last heard, so heartbeats need not touch each copy. */
  get syncedAt(): number | null {
    const { row, listed, caughtUp } = this.state;
    const level = listed && (caughtUp || (row.lastSeq === 0 && this.bytes === 0) || endsAt(this.copy, headOf(row)));
    if (!level) return this.#syncedAt;
    return row.freshness === "stale" ? (row.syncedAt ?? this.#syncedAt) : (this.#peer.heardAt ?? this.#syncedAt);
  }

  row(): Row {
    return shownRow(this.#peer.mux, this);
  }

  reader(): RunReader {
    return isHidden(this.state) ? new RunReader([], async () => []) : this.copy.reader();
  }

  /** What it holds and does not show, listed while no host can settle it, so that nothing is out of the user's reach. */
  setAside(): RescuedCopy[] {
    const hidden = isHidden(this.state);
    if (this.state.linked || this.#peer.mux.mirror || !(hidden || this.copy.gapStart)) return [];
    return this.#asRescued(this.copy.runs().slice(0, hidden ? undefined : -1), "unconfirmed");
  }

  receive(input: SyncInput): void {
    this.#sync.receive(input);
  }

  /** Weighs again whether it is wanted: a view opened or closed, or the budget changed. */
  reweigh(): void {
    const demand = this.#demand();
    if (demand !== this.state.demand) this.receive({ kind: "demand", demand });
    else this.backfill.consider();
  }

  /** Tries now whatever is waiting out a failure. */
  retry(): void {
    this.backfill.retry();
    if (this.state.error || this.state.halted) this.receive({ kind: "reconsider" });
    else this.backfill.consider();
  }

  evict(maxBytes: number): void {
    this.copy.bound(maxBytes);
    if (this.copy.bytes === 0 && this.state.demand !== "follow") this.#copyReplaced();
  }

  async pin(pinned: boolean): Promise<void> {
    if (!pinned) await this.copy.refit();
    this.copy.pinned = pinned;
    if (pinned) this.copy.full = false;
    this.copy.bound();
    this.reweigh();
  }

  /** Drops the copy, at the user's word. */
  drop(): void {
    this.#purge();
    this.#copyReplaced();
  }

  /** Runs `judge`, which has another host decide what becomes of the copy. */
  async judgedBy(judge: () => Promise<void>): Promise<void> {
    this.#judgings += 1;
    try {
      await judge();
    } finally {
      this.#judgings -= 1;
      this.#peer.sessionChanged(this);
    }
  }

  /** Lets go of a generation that has moved away. */
  leave(): void {
    this.copy.pinned = false;
    this.#clear();
    this.receive({ kind: "left" });
  }

  /** Sets the copy aside for good. */
  rescue(reason: Rescue["reason"]): void {
    const { mux } = this.#peer;
    if (!mux.mirror) for (const rescued of this.#asRescued(this.copy.take(), reason)) mux.keepRescued(rescued);
    this.#clear();
  }

  /** Takes over the copy of a session that has moved here, unless it has one of its own. */
  adopt(from: PeerSession): void {
    if (this.state.cursor !== null || isHidden({ ...this.state, cursor: from.state.cursor })) return;
    this.history = from.history;
    this.copyRow = from.copyRow;
    this.#syncedAt = from.syncedAt;
    this.copy.pinned = from.copy.pinned;
    this.copy.push(from.copy.take().flat());
    from.#copyChanged();
    this.#copyReplaced();
  }

  restore({ spans, row, copyRow, syncedAt, pinned, full }: Stored<"session">): void {
    this.copy.trim(0);
    this.copy.push(loadSpans(spans));
    this.copy.pinned = pinned;
    this.copy.full = full;
    this.copyRow = copyRow ?? row;
    this.#syncedAt = syncedAt;
    // What a pin may take depends on the other pins, which may not be loaded yet.
    if (!pinned) this.copy.bound();
    this.#copyReplaced();
  }

  stored(): Stored<"session"> | null {
    if (isOver(this.state)) return null;
    const { spans, pinned, full } = this.copy;
    return {
      kind: "session",
      peer: this.#peer.name,
      row: this.state.row,
      copyRow: this.copyRow === this.state.row ? null : this.copyRow,
      spans: storeSpans(spans),
      syncedAt: this.syncedAt,
      pinned,
      full,
    };
  }

  compact(): Promise<void> | undefined {
    return this.copy.compact();
  }

  #apply(effect: CopyEffect, page: Page | undefined): void {
    const { mux } = this.#peer;
    switch (effect.kind) {
      case "keep":
        if (!page) break;
        if (this.copy.bytes === 0) this.copy.full = false;
        mux.views.page(this.address, this, page);
        this.copy.keepNewer(page);
        break;
      case "purge":
        this.#purge();
        break;
      case "rescue":
        this.rescue(effect.reason);
        break;
      case "moved":
        mux.moves.follow(this);
        break;
    }
  }

  #stepped(before: SyncState): void {
    const { state } = this;
    const { end } = this.copy;
    // A restored host's row names the same generation, so it takes more than that to show that a row is of this copy.
    const proven = state.caughtUp || endsAt(this.copy, headOf(state.row));
    if (!end || (end.generation === state.row.generation && proven)) this.copyRow = state.row;
    if (state.row !== before.row || isOver(state)) this.#save();
    // A mirror's copies are disposable, so it does not wait for a verdict.
    if (this.#peer.mux.mirror && state.cursor && (!state.listed || isHidden(state))) this.drop();
    const demand = this.#demand();
    if (demand !== state.demand) this.receive({ kind: "demand", demand });
  }

  #settled(): void {
    if (isOver(this.state)) this.#peer.forget(this);
    this.backfill.consider();
    this.#peer.sessionChanged(this);
  }

  #demand(): Demand {
    const { views, budget } = this.#peer.mux;
    if (views.has(this.address)) return "follow";
    return this.copy.bytes > 0 || this.copy.pinned || this.updatedAt > budget.horizon ? "keep" : "none";
  }

  #purge(): void {
    this.#peer.mux.store.scrub(this.copy.end?.generation ?? this.state.row.generation);
    this.#clear();
    this.#peer.mux.madeRoom();
  }

  #clear(): void {
    this.history = {};
    this.#syncedAt = null;
    this.copy.trim(0);
    this.copy.full = false;
    this.backfill.retry();
    this.#copyChanged();
  }

  #save(): void {
    const { mux } = this.#peer;
    // One that is over can still hear a late answer, and must not erase its successor's entry.
    if ((mux.session(this.address) ?? this) === this) mux.store.changed(this);
  }

  #copyChanged(): void {
    const { budget } = this.#peer.mux;
    this.#save();
    budget.count(this);
    budget.enforce();
    this.#peer.sessionChanged(this);
  }

  #copyReplaced(): void {
    this.#copyChanged();
    this.receive({ kind: "cursor", cursor: this.copy.end });
  }

  #asRescued(runs: Span[][], reason: Rescue["reason"]): RescuedCopy[] {
    const { runtime, store } = this.#peer.mux;
    const rescue = { from: this.address, reason, at: runtime.now() };
    const row = { ...this.copyRow, syncedAt: this.#syncedAt };
    return runs.filter(isRun).map((run) => new RescuedCopy(row, rescue, run, store));
  }
}
