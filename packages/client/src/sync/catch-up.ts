import { AfterseqError, type Cursor, headOf } from "#core";
import type { Peer } from "./peer.ts";
import type { PeerSession } from "./peer-session.ts";
import { position } from "./sync-state.ts";

/** Whether a session has taken everything up to `head`, or has stopped for a reason that waiting will not mend. */
export function hasReached({ state, unsettled }: PeerSession, head: Cursor): boolean {
  if (unsettled) return false;
  if (state.halted || state.error || state.demand === "none" || (state.cursor === null && !state.listed)) return true;
  const { generation, seq } = position(state);
  // A busy session never stands still, so it is enough to have passed the head that was asked about.
  return state.caughtUp && (generation !== head.generation || seq >= Math.min(head.seq, state.row.lastSeq));
}

/** Resolves once `sessions` have reached the heads that their rows have now, and lack nothing older. */
export async function whenFetched(peer: Peer, sessions: Iterable<PeerSession>): Promise<void> {
  const waiting = [...sessions].map((session) => ({ session, head: headOf(session.state.row) }));
  let failure: AfterseqError | undefined;
  await peer.changed.until(() => {
    if (!peer.linked) throw peer.unreachable();
    for (let last = waiting.at(-1); last; last = waiting.at(-1)) {
      const { session, head } = last;
      const { backfill } = session;
      if (!hasReached(session, head) || (backfill.pending && !backfill.error)) return undefined;
      const { state } = session;
      const problem = state.halted ? session.row().error : (state.error ?? backfill.error);
      if (problem)
        failure ??= new AfterseqError(problem.code, `"${session.address}" is not current. ${problem.message}`);
      waiting.pop();
    }
    return true;
  });
  if (failure) throw failure;
}

/** Dials now, asks for the list afresh, and resolves once every copy is current as of that list. */
export async function catchUp(peer: Peer): Promise<void> {
  await peer.withLink(() => {});
  const link = peer.linkOrThrow();
  // A list that was asked for before this call may have been read before the caller's own writes.
  peer.relist();
  const asked = peer.listsAsked;
  await peer.changed.until(() => {
    if (peer.redialer.link !== link) throw peer.unreachable();
    return peer.listsGiven >= asked || undefined;
  });
  for (const session of peer.sessions.values()) session.retry();
  await whenFetched(peer, peer.sessions.values());
}
