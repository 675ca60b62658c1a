import { type Cursor, deliveries, limits, type Rescue, type Verdict } from "#core";
import type { Catalog } from "../catalog.ts";
import type { Peer } from "./peer.ts";
import type { PeerSession } from "./peer-session.ts";
import { isMove, type Move } from "./sync-state.ts";

/** Takes copies and views along when their session moves to another host. */
export class Moves {
  /** The journal beside this mux. A session that moves there needs no copy. */
  ownHostId: string | null = null;
  readonly #mux: Catalog;
  /** The number of the move that brought each copy to where it is. A copy keeps its `history` as it goes. */
  readonly #broughtBy = new WeakMap<object, number>();

  constructor(mux: Catalog) {
    this.#mux = mux;
  }

  /** Acts on the move that has halted a session, if one has. */
  follow(from: PeerSession): void {
    const { halted } = from.state;
    if (isMove(halted)) this.#follow(from, halted, this.#broughtBy.get(from.history) ?? -1);
  }

  /** The peers have changed, and any of them may be where a chain of moves ends. */
  followAll(): void {
    for (const session of [...this.#mux.sessions()]) this.follow(session);
  }

  /** Whether a session that has just moved has a copy at its old address that will follow it. */
  expectsCopy(to: PeerSession): boolean {
    const { mirror, views, peers } = this.#mux;
    const candidates = mirror
      ? views.addresses().map((address) => this.#mux.session(address))
      : [...peers.values()].map(({ sessions }) => sessions.get(to.id));
    return candidates.some((from) => from && areTwins(from, to) && from.bytes > 0 && from.state.linked);
  }

  /** A mirror knows no host ids, so a viewed session that leaves its list follows its generation. */
  followGeneration(address: string): void {
    const { views } = this.#mux;
    const from = views.has(address) ? this.#mux.session(address) : undefined;
    if (!from) return;
    const leastMoves = Math.max(1, from.state.row.moves ?? 0);
    const to = [...this.#mux.sessions()].find((to) => areTwins(from, to) && (to.state.row.moves ?? 0) >= leastMoves);
    if (!to) return;
    to.adopt(from);
    views.move(from.address, to.address);
  }

  /** `previous` numbers the move that led here. Until exactly one peer is the new host, the copy stays, stale. */
  #follow(from: PeerSession, move: Move, previous: number): void {
    const { cursor, row } = from.state;
    const [peer, another] = [...this.#mux.peers.values()].filter(({ hostId }) => hostId === move.hostId);
    // After a restore, each of two hosts can name the other. Only a later move leads anywhere.
    if (move.moves <= previous) this.#giveUp(from, "moved");
    else if (move.hostId === this.ownHostId) from.leave();
    else if (peer && !another) this.#handOver(from, move, peer);
    // It cannot stay in the way of a new session at its old address.
    else if (cursor && cursor.generation !== row.generation) this.#giveUp(from, "moved");
  }

  #handOver(from: PeerSession, move: Move, peer: Peer): void {
    const { cursor } = from.state;
    if (cursor && !isAt(from, peer)) {
      const known = peer.sessions.has(from.id);
      const to = peer.session(from.copyRow);
      to.adopt(from);
      if (to.history === from.history) this.#broughtBy.set(to.history, move.moves);
      if (!known && peer.linked) to.receive({ kind: "row", row: null });
      if (to.state.cursor?.generation === cursor.generation) this.#mux.views.move(from.address, to.address);
    }
    if (!cursor || from.bytes === 0) from.leave();
    else if (peer.linked) void from.judgedBy(() => this.#settle(from, cursor, move, peer));
  }

  /** The new address is taken. The old copy goes only once the new host has judged its cursor. */
  async #settle(from: PeerSession, cursor: Cursor, move: Move, peer: Peer): Promise<void> {
    const { halted } = from.state;
    const answer = await judge(peer, from.id, cursor).catch(() => undefined);
    if (from.state.cursor !== cursor || from.state.halted !== halted) return;
    if (answer === "resume" && isAt(from, peer)) from.retry();
    else if (answer === "resume" || answer?.kind === "deleted") from.leave();
    else if (isMove(answer)) this.#follow(from, answer, move.moves);
    else if (answer && answer.kind !== "moved") this.#giveUp(from, answer.kind);
    // The host failed, or is in the middle of a move. If its link is lost, the next link asks.
    else if (peer.linked) peer.after(limits.heartbeatMs, () => this.follow(from));
  }

  #giveUp(from: PeerSession, reason: Rescue["reason"]): void {
    if (!from.canRescue) return;
    from.rescue(reason);
    from.leave();
  }
}

async function judge(peer: Peer, address: string, cursor: Cursor): Promise<Verdict | "resume"> {
  for await (const delivery of deliveries(peer.linkOrThrow(), { address, cursor, follow: false, newest: true })) {
    if (delivery.kind === "verdict") return delivery.verdict;
    break;
  }
  return "resume";
}

/** A chain of moves can lead back to where it began. */
function isAt(session: PeerSession, peer: Peer): boolean {
  return peer.sessions.get(session.id) === session;
}

/** Whether two addresses have one generation, as they do while it moves. */
function areTwins(one: PeerSession, other: PeerSession): boolean {
  const [a, b] = [one.state.row, other.state.row];
  return one !== other && a.generation === b.generation && !a.rescued && !b.rescued;
}
