import {
  AfterseqError,
  type Cancel,
  type CopiesStatus,
  formatBytes,
  Listeners,
  notFound,
  type Row,
  type Runtime,
  rescuedPeer,
  splitAddress,
} from "#core";
import type { Location } from "#store";
import type { Chat } from "./chat.ts";
import { type Bounds, Budget } from "./copies/budget.ts";
import { CopyStore } from "./copies/copy-store.ts";
import { isRun, RescuedCopy } from "./copies/rescued-copy.ts";
import { loadSpans, type Stored } from "./copies/stored.ts";
import { Outbox } from "./outbox.ts";
import { RowList } from "./row-list.ts";
import { Moves } from "./sync/moves.ts";
import { Peer } from "./sync/peer.ts";
import type { PeerSession } from "./sync/peer-session.ts";
import { Views } from "./views.ts";

export interface CatalogOptions {
  location: Location | undefined;
  runtime: Runtime;
  bounds: Partial<Bounds>;
  /** One peer, whose addresses are shown as they are, and whose copies are a disposable cache. */
  mirror: boolean;
  readOnly: boolean;
}

/** Everything that a mux has, by address, and the parts that its peers share. */
export class Catalog {
  readonly runtime: Runtime;
  readonly mirror: boolean;
  readonly store: CopyStore;
  readonly budget: Budget;
  readonly peers = new Map<string, Peer>();
  /** Fires when a peer comes, goes, or changes its state. */
  readonly peersChanged = new Listeners();
  readonly rows: RowList;
  readonly views: Views;
  readonly outbox: Outbox;
  readonly moves = new Moves(this);
  readonly #rescued = new Map<string, RescuedCopy>();
  #cancelMadeRoom: Cancel | undefined;

  constructor({ location, runtime, bounds, mirror, readOnly }: CatalogOptions) {
    this.runtime = runtime;
    this.mirror = mirror;
    this.store = new CopyStore(location, runtime, readOnly, !mirror);
    this.budget = new Budget(
      bounds,
      (diskBytes) => this.store.roomWithin(diskBytes),
      (reopened) => {
        for (const session of this.sessions()) {
          if (reopened) session.copy.full = false;
          session.reweigh();
        }
      },
    );
    this.rows = new RowList(runtime, (address) => this.#rowsAt(address));
    this.views = new Views(this);
    this.outbox = new Outbox(this);
  }

  *sessions(): Generator<PeerSession> {
    for (const peer of this.peers.values()) yield* peer.sessions.values();
  }

  /** The peer of that name, made if it is new. One that has copies and was given no link is simply out of reach. */
  peer(name: string): Peer {
    const peer = this.peers.get(name) ?? new Peer(name, this);
    this.peers.set(name, peer);
    return peer;
  }

  namedPeer(name: string): Peer {
    const peer = this.peers.get(name);
    if (!peer) throw new AfterseqError("not_found", `There is no peer "${name}". \`afterseq peer ls\` lists them.`);
    return peer;
  }

  isRescued(address: string): boolean {
    return !this.mirror && splitAddress(address).peer === rescuedPeer;
  }

  /** The peer that an address leads to, and the session's address there. */
  find(address: string): { peer: Peer | undefined; id: string } {
    const { peer: name, id } = this.mirror ? { peer: "", id: address } : splitAddress(address);
    return { peer: name === undefined ? undefined : this.peers.get(name), id };
  }

  /** `find`, for something that needs the host. */
  resolve(address: string): { peer: Peer; id: string } {
    if (this.isRescued(address)) {
      throw new AfterseqError("invalid", `"${address}" is a rescued copy, which can only be read, forked or removed.`);
    }
    const { peer, id } = this.find(address);
    const name = splitAddress(address).peer;
    if (!peer && name === undefined)
      throw new AfterseqError("invalid", `"${address}" names no peer. Write it as PEER/ID.`);
    return { peer: peer ?? this.namedPeer(name ?? ""), id };
  }

  session(address: string): PeerSession | undefined {
    const { peer, id } = this.find(address);
    return peer?.sessions.get(id);
  }

  chat(address: string): Chat | undefined {
    if (!this.isRescued(address)) return this.session(address);
    const from = address.slice(rescuedPeer.length + 1, address.lastIndexOf("@"));
    return (
      this.#rescued.get(address) ??
      this.session(from)
        ?.setAside()
        .find((copy) => copy.address === address)
    );
  }

  /** Why there is nothing at `address`. A peer that has not given its list cannot say that a session is missing. */
  missing(address: string): AfterseqError {
    const { peer } = this.find(address);
    return peer && !peer.linked ? peer.unreachable() : notFound(address);
  }

  /** Lets each link notice that this machine has slept, before anything is called live. */
  checkAlive(): void {
    for (const peer of this.peers.values()) peer.redialer.link?.checkAlive();
  }

  changed(address: string): void {
    this.rows.changed(address);
    this.views.changed(address);
  }

  peerChanged(peer: Peer): void {
    this.views.allChanged();
    this.peersChanged.emit();
    if (!peer.linked) return;
    this.outbox.drain();
    this.moves.followAll();
  }

  /** Says that the user or a tombstone has freed space, which sessions may have been waiting for. */
  madeRoom(): void {
    this.#cancelMadeRoom ??= this.runtime.after(0, () => {
      this.#cancelMadeRoom = undefined;
      this.budget.freed();
      for (const session of this.sessions()) if (session.state.halted) session.receive({ kind: "reconsider" });
    });
  }

  keepRescued(copy: RescuedCopy): void {
    const twin = this.#rescued.get(copy.address);
    if (twin && twin.rescue.firstSeq <= copy.rescue.firstSeq) {
      copy.evict();
      return;
    }
    if (twin) this.#removeRescued(twin);
    this.#rescued.set(copy.address, copy);
    this.budget.count(copy);
    this.store.changed(copy);
    this.changed(copy.address);
  }

  /** Drops this machine's copy of a session, or a rescued one. */
  async dropCopy(address: string): Promise<void> {
    const rescued = this.#rescued.get(address);
    const session = this.session(address);
    if (rescued) {
      this.#removeRescued(rescued);
      this.store.scrub();
      this.madeRoom();
    } else if (session) {
      session.copy.pinned = false;
      session.drop();
    } else {
      const aside = this.chat(address)?.row().rescued;
      throw aside
        ? new AfterseqError("invalid", `That is part of the copy of "${aside.from}". Drop that instead.`)
        : notFound(address);
    }
    await this.store.save();
  }

  /** Forgets a peer. Its copies are rescued, unless `purge` is set. */
  async removePeer(name: string, purge: boolean): Promise<void> {
    const peer = this.namedPeer(name);
    const sessions = [...peer.sessions.values()];
    const bytes = sessions.reduce((sum, session) => sum + (session.kept ? 0 : session.bytes), 0);
    if (!purge && bytes > 0 && bytes > this.budget.keptRoomFor()) {
      const message = `Its copies (${formatBytes(bytes)}) do not fit among the rescued ones. Remove some of those, or purge.`;
      throw new AfterseqError("too_large", message);
    }
    peer.close();
    peer.removed = true;
    this.peers.delete(name);
    this.store.changed(peer);
    for (const session of sessions) {
      if (!purge) session.rescue("peer_removed");
      session.drop();
      session.receive({ kind: "row", row: null });
    }
    this.outbox.drain();
    this.moves.followAll();
    this.peersChanged.emit();
    await this.store.save();
  }

  restore(entries: readonly Stored[]): void {
    for (const stored of entries) {
      if (stored.kind === "peer") {
        const peer = this.peer(stored.name);
        peer.hostId ??= stored.hostId;
        peer.heardAt ??= stored.heardAt;
      } else if (stored.kind === "rescued") {
        const spans = loadSpans(stored.spans);
        if (!isRun(spans)) continue;
        const copy = new RescuedCopy(stored.row, stored.rescue, spans, this.store);
        this.keepRescued(copy);
        this.store.unchanged(copy);
      } else if (stored.kind === "session") {
        const peer = this.peer(stored.peer);
        const known = peer.sessions.has(stored.row.address);
        const session = peer.session(stored.row);
        session.restore(stored);
        // A store that opened late finds the link already up.
        if (!known && peer.linked) session.receive({ kind: "row", row: null });
        else if (!known && session.spans.length === (stored.spans?.list.length ?? 0)) this.store.unchanged(session);
      }
    }
    this.outbox.restore(entries.filter((stored) => stored.kind === "prompt"));
    this.peersChanged.emit();
  }

  status(): CopiesStatus {
    const sessions = [...this.sessions()];
    const { bounds, bytes, keptBytes } = this.budget;
    return {
      copies: sessions.filter((session) => session.bytes > 0).length,
      bytes,
      maxBytes: bounds.copiesBytes,
      pinned: sessions.filter(({ kept }) => kept).length,
      rescued: this.#rescued.size,
      keptBytes,
      maxKeptBytes: bounds.keptBytes,
      halted: sessions
        .map((session) => session.row())
        .flatMap(({ address, error }) => (error ? [{ address, error }] : [])),
      error: this.store.error?.toJSON() ?? null,
    };
  }

  async close(): Promise<void> {
    for (const peer of this.peers.values()) peer.close();
    this.outbox.close();
    this.views.close();
    this.rows.close();
    await this.store.close();
    this.#cancelMadeRoom?.();
  }

  #removeRescued(copy: RescuedCopy): void {
    copy.evict();
    this.#rescued.delete(copy.address);
    this.budget.count(copy);
    this.store.changed(copy);
    this.changed(copy.address);
  }

  #rowsAt(address: string): Row[] {
    const session = this.session(address);
    const aside = session?.setAside().filter((copy) => !this.#rescued.has(copy.address)) ?? [];
    return [session ?? this.#rescued.get(address), ...aside].flatMap((chat) => (chat ? [chat.row()] : []));
  }
}
