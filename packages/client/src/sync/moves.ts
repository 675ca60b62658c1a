import { type Cursor, deliveries, type Rescue, type Verdict } from "#core";
import type { Catalog } from "../catalog.ts";
import type { Peer } from "./peer.ts";
import type { PeerSession } from "./peer-session.ts";

/** Takes copies and views along when their session moves to another host. */
export class Moves {
  /** The journal beside this mux. A session that moves there needs no copy. */
  ownHostId: string | null = null;
  readonly #mux: Catalog;
  /** The last move that each copy has followed. A copy keeps its `history` as it goes. */
  readonly #followed = new WeakMap<object, number>();

  constructor(mux: Catalog) {
    this.#mux = mux;
  }

  /** Takes a `moved` verdict. `moves` counts the session's moves, that one included. */
  heard(from: PeerSession, hostId: string, moves: number | undefined): void {
    const { history } = from;
    const followed = this.#followed.get(history) ?? -1;
    // After a restore, each of two hosts can name the other. Only a later move leads anywhere.
    if (moves !== undefined && moves <= followed) {
      this.#giveUp(from, "moved");
      return;
    }
    this.#follow(from, hostId);
    if (moves !== undefined && from.history !== history) this.#followed.set(history, moves);
  }

  /** Acts on it, if exactly one peer is that host. Until then the copy stays where it is, stale. */
  #follow(from: PeerSession, hostId: string, visited: readonly string[] = []): void {
    if (hostId === this.ownHostId) {
      from.leave();
      return;
    }
    const [peer, another] = [...this.#mux.peers.values()].filter((each) => each.hostId === hostId);
    const { cursor, row } = from.state;
    if (!peer || another) {
      // It cannot stay in the way of a new session at its old address.
      if (cursor && cursor.generation !== row.generation) this.#giveUp(from, "moved");
      return;
    }
    if (peer.addressOf(from.id) === from.address) {
      // It has come back meanwhile, or after a restore each host names the other. Asking once more tells which.
      if (!visited.includes(hostId) && peer.linked && cursor)
        void this.#settle(from, cursor, peer, [...visited, hostId]);
      return;
    }
    if (!cursor) {
      from.leave();
      return;
    }
    const known = peer.sessions.has(from.id);
    const to = peer.session(from.copyRow);
    to.adopt(from);
    if (!known && peer.linked) to.receive({ kind: "row", row: null });
    if (to.state.cursor?.generation === cursor.generation) this.#mux.views.move(from.address, to.address);
    if (from.bytes === 0) from.leave();
    else if (peer.linked) void this.#settle(from, cursor, peer, [...visited, hostId]);
  }

  /** It may be the host that a session has moved to. */
  peerLinked({ hostId }: Peer): void {
    for (const session of [...this.#mux.sessions()]) {
      const { halted } = session.state;
      if (halted?.kind === "moved" && halted.hostId === hostId) this.#follow(session, halted.hostId);
    }
  }

  /** Whether a session that has just moved has a copy at its old address that will follow it. */
  expectsCopy(to: PeerSession): boolean {
    const { mirror, views } = this.#mux;
    const from = this.#twinOf(to);
    return from !== undefined && from.bytes > 0 && from.state.linked && (!mirror || views.has(from.address));
  }

  /** A mirror knows no host ids, so a viewed session that leaves its list follows its generation. */
  followGeneration(address: string): void {
    const { views } = this.#mux;
    const from = views.has(address) ? this.#mux.session(address) : undefined;
    const to = from && this.#twinOf(from);
    if (!from || !to || (to.state.row.moves ?? 0) < Math.max(1, from.state.row.moves ?? 0)) return;
    to.adopt(from);
    views.move(from.address, to.address);
  }

  /** The new address has a copy already. The old one goes only once the new host has judged its cursor. */
  async #settle(from: PeerSession, cursor: Cursor, peer: Peer, visited: readonly string[]): Promise<void> {
    let verdict: Verdict | undefined;
    try {
      const request = { address: from.id, cursor, follow: false, newest: true };
      for await (const delivery of deliveries(peer.linkOrThrow(), request)) {
        if (delivery.kind === "verdict") verdict = delivery.verdict;
        break;
      }
    } catch {
      // It stays, stale, and the host is asked again when its link is back or the user syncs.
      return;
    }
    if (from.state.cursor !== cursor || !from.state.halted) return;
    if (verdict?.kind === "moved") {
      if (visited.includes(verdict.hostId)) this.#giveUp(from, "moved");
      else this.#follow(from, verdict.hostId, visited);
    } else if (!verdict && peer.addressOf(from.id) === from.address) {
      from.retry();
    } else if (!verdict || verdict.kind === "deleted") {
      from.leave();
    } else {
      this.#giveUp(from, verdict.kind);
    }
  }

  #giveUp(from: PeerSession, reason: Rescue["reason"]): void {
    if (!from.canRescue) return;
    from.rescue(reason);
    from.leave();
  }

  #twinOf(session: PeerSession): PeerSession | undefined {
    for (const other of this.#mux.sessions()) {
      const { generation, rescued } = other.state.row;
      if (other !== session && !rescued && generation === session.state.row.generation) return other;
    }
    return undefined;
  }
}
