import { type Failure, formatBytes, type Row, verdictError } from "#core";
import type { Catalog } from "../catalog.ts";
import { joinOutboxes } from "../outbox.ts";
import type { PeerSession } from "./peer-session.ts";
import { freshnessOf } from "./sync-state.ts";

/** The host's row, with what this machine knows of it. A mirror passes on what the mux behind it has added. */
export function shownRow(mux: Catalog, session: PeerSession): Row {
  const { state, address, copy } = session;
  const row = state.halted ? session.copyRow : state.row;
  const passed = mux.mirror ? row : undefined;
  return {
    ...row,
    address,
    canPrompt: row.canPrompt && !state.halted,
    freshness: freshnessOf(state),
    syncedAt: session.syncedAt,
    pinned: copy.pinned || (passed?.pinned ?? false),
    rescued: passed?.rescued ?? null,
    outbox: joinOutboxes(passed?.outbox ?? [], mux.outbox.summaries(address)),
    error: passed?.error ?? problemOf(mux, session) ?? row.error,
  };
}

function problemOf({ budget }: Catalog, session: PeerSession): Failure | undefined {
  const { address, copy } = session;
  const { halted, error } = session.state;
  const room = `the ${formatBytes(budget.bounds.keptBytes)} for pinned and rescued copies`;
  if (halted) {
    const { code, message } = verdictError(address, halted);
    const advice =
      halted.kind === "moved" && session.canRescue
        ? "Its copy follows once that host is a peer, and in reach."
        : `Its copy stays, since ${room} is used up.`;
    return { code, message: `${message} ${advice}` };
  }
  if (copy.pinned && copy.full) return { code: "too_large", message: `"${address}" does not fit whole in ${room}.` };
  return error && error.code !== "unreachable" ? error : undefined;
}
