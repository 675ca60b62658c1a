import {
  type CallInput,
  type Cursor,
  headOf,
  limits,
  type Page,
  readWindow,
  type Snapshot,
  sameCursor,
  snapshotOf,
  startOf,
  within,
} from "#core";
import type { Catalog } from "./catalog.ts";
import { copiedPage, readOlder } from "./reads.ts";
import { hasReached } from "./sync/catch-up.ts";
import type { Peer } from "./sync/peer.ts";

/** The end of a chat from its copy. With `waitMs`, its host gets that long to bring it up to date. */
export async function snapshot(mux: Catalog, input: CallInput<"snapshot">): Promise<Snapshot> {
  const { address, records: count = limits.windowRecords, waitMs = 0 } = input;
  mux.checkAlive();
  const { peer } = mux.find(address);
  if (!peer || waitMs === 0) return read(mux, address, count, 0);
  // A view has the session fetched now, even if it is too old to have a copy.
  const view = mux.views.open(address);
  try {
    const answered = await within(
      mux.runtime,
      waitMs,
      whenCurrent(peer, mux.find(address).id).then(() => true),
    );
    const result = await read(mux, address, count, answered ? waitMs : 0);
    // The host was asked and kept silent. That is no longer live, though its link is not yet taken for dead.
    return answered || result.freshness !== "live" ? result : { ...result, freshness: "stale" };
  } finally {
    view.close();
  }
}

/** With `hostMs`, the host gets that long for each page that the copy lacks. */
async function read(mux: Catalog, address: string, count: number, hostMs: number): Promise<Snapshot> {
  const older = async (before: Cursor, records: number): Promise<Page | null> => {
    const request = { address, before, records };
    const page = await copiedPage(mux, request);
    if (page || hostMs === 0) return page;
    return (await within(mux.runtime, hostMs, readOlder(mux, request)).catch(() => null)) ?? null;
  };
  for (;;) {
    const chat = mux.chat(address);
    if (!chat) throw mux.missing(address);
    const { history } = chat;
    const row = chat.row();
    const end = chat.end ?? startOf(row.generation);
    const window = await readWindow(end, count, older);
    const empty = window.blocks.length === 0 && row.lastSeq > 0;
    // The copy can change under the read: another history, or a last block found damaged.
    if (history !== chat.history || (empty && chat.end && !sameCursor(chat.end, end))) continue;
    if (!empty) return snapshotOf(row, window, count);
    // A row can be live without a copy. A snapshot without its records is not.
    const start = startOf(row.generation);
    return {
      ...snapshotOf({ ...row, freshness: "stale", syncedAt: null }, { start, end: start, blocks: [] }, count),
      hasOlder: true,
    };
  }
}

/** Resolves once the copy has what the host has now, or the host turns out to be out of reach. */
async function whenCurrent(peer: Peer, id: string): Promise<void> {
  await peer.changed.until(() => !(peer.connecting || peer.redialer.dialling) || undefined);
  if (!peer.linked) return;
  const link = peer.linkOrThrow();
  const row = await link.call("row", { address: id }).catch(() => null);
  await peer.changed.until(() => {
    const session = peer.sessions.get(id);
    if (!peer.linked || !(row || session) || session?.state.halted) return true;
    const known = session?.state.row;
    const listed = row && session && known?.generation === row.generation && known.lastSeq >= row.lastSeq;
    return (listed && hasReached(session, headOf(row))) || undefined;
  });
}
