// How a mux reads: from its copy where that will do, and from the host otherwise. It gives no verdicts of its own.

import {
  AfterseqError,
  type Attachment,
  type AttachRequest,
  type CallInput,
  type Cursor,
  type Delivery,
  hasCode,
  headOf,
  limits,
  type Page,
  type PageRequest,
  readWindow,
  type Snapshot,
  sameCursor,
  snapshotOf,
  startOf,
  within,
} from "#core";
import type { Catalog } from "./catalog.ts";
import { deferredAttachment } from "./connect.ts";
import type { RunReader } from "./copies/run-reader.ts";
import { hasReached } from "./sync/catch-up.ts";
import type { Peer } from "./sync/peer.ts";

/** How long a read waits for a link that is on its way up, before it makes do with the copy. */
const connectingMs = 1000;

export async function whenDialled(mux: Catalog, peer: Peer): Promise<void> {
  if (peer.connecting)
    await within(
      mux.runtime,
      connectingMs,
      peer.changed.until(() => !peer.connecting || undefined),
    );
}

/** Why a read that the copy could not serve ends there. */
function beyondCopy(mux: Catalog, address: string): AfterseqError {
  if (!mux.isRescued(address)) return mux.resolve(address).peer.unreachable();
  const firstSeq = mux.chat(address)?.row().rescued?.firstSeq;
  return firstSeq === undefined
    ? mux.missing(address)
    : new AfterseqError("not_found", `"${address}" starts at record ${firstSeq}.`);
}

/** A page from the copy, or else from the host. A `whole` page has no stubs, if the host is in reach. */
export async function readOlder(mux: Catalog, request: PageRequest, whole = false): Promise<Page> {
  const { address, before, afterSeq = 0, records } = request;
  const { peer, id } = mux.find(address);
  const reader = mux.chat(address)?.reader();
  const stubbed =
    whole && peer?.linked && reader?.spans.some(({ stub, end }) => stub && end.seq > afterSeq && end.seq <= before.seq);
  try {
    const page = stubbed ? null : await reader?.before(before, afterSeq, records);
    if (page) return page;
  } catch (error) {
    if (!peer?.linked) throw error;
  }
  if (!peer?.linked) throw beyondCopy(mux, address);
  return peer.linkOrThrow().page({ ...request, address: id });
}

export async function locate(mux: Catalog, { address, generation, seq }: CallInput<"locate">): Promise<Cursor> {
  const { peer, id } = mux.find(address);
  if (peer) await whenDialled(mux, peer);
  if (peer?.linked) return peer.linkOrThrow().call("locate", { address: id, generation, seq });
  const cursor = await mux.chat(address)?.reader().cursorAt(seq);
  if (cursor?.generation === generation) return cursor;
  throw beyondCopy(mux, address);
}

/** Passes an attach on to the host. With the host out of reach, it gives what the copy has and then fails. */
export function attach(mux: Catalog, request: AttachRequest, wake: () => void): Attachment {
  const open = async (): Promise<Attachment> => {
    const { peer, id } = mux.find(request.address);
    peer?.redialer.glance();
    if (peer) await whenDialled(mux, peer);
    return peer?.linked ? peer.linkOrThrow().attach({ ...request, address: id }, wake) : attachToCopy(mux, request);
  };
  return deferredAttachment(open());
}

function attachToCopy(mux: Catalog, request: AttachRequest): Attachment {
  const { address, follow, newest } = request;
  const reader = mux.chat(address)?.reader();
  const rescued = mux.isRescued(address);
  let { cursor } = request;
  let ended = false;
  const next = (reader: RunReader, end: Cursor): Promise<Page | null> => {
    // A follower that wants every record waits for the host rather than take a stub.
    if (!newest) return reader.after(cursor, !follow || rescued);
    return newestAfter(reader, end, cursor);
  };
  const pull = async (): Promise<Delivery | undefined> => {
    if (ended) return undefined;
    const end = reader?.end;
    if (!reader || !end) throw beyondCopy(mux, address);
    const page = sameCursor(cursor, end) && rescued ? { start: end, end, blocks: [] } : await next(reader, end);
    if (!page) throw beyondCopy(mux, address);
    cursor = page.end;
    // A rescued copy is all there is. Any other may be behind its host.
    ended = rescued && sameCursor(cursor, end);
    return { kind: "page", page, caughtUp: ended };
  };
  return { pull, close() {} };
}

/** The newest page, for a cursor that is known to be on the copy's history. */
async function newestAfter(reader: RunReader, end: Cursor, cursor: Cursor): Promise<Page | null> {
  const proven = sameCursor(cursor, startOf(end.generation)) || (await reader.holds(cursor));
  return proven ? reader.before(end, cursor.seq) : null;
}

export async function snapshot(
  mux: Catalog,
  { address, records: count = limits.windowRecords, waitMs = 0 }: CallInput<"snapshot">,
): Promise<Snapshot> {
  mux.checkAlive();
  const { peer } = mux.find(address);
  // A view has the session fetched now, even if it is too old to have a copy.
  const view = peer && waitMs > 0 ? mux.views.open(address) : undefined;
  try {
    if (peer && view) await within(mux.runtime, waitMs, whenCurrent(mux, peer, address));
    for (;;) {
      const chat = mux.chat(address);
      if (!chat) throw mux.missing(address);
      const { history } = chat;
      const reader = chat.reader();
      const row = chat.row();
      const end = reader.end ?? startOf(row.generation);
      const window = await readWindow(end, count, (before, records) => reader.before(before, 0, records)).catch(
        (error) => {
          // A damaged block has now left the copy, and a block that was trimmed meanwhile is no longer wanted.
          const rest = chat.reader().spans;
          if (hasCode(error, "damaged") && reader.spans.some((span) => !rest.includes(span))) return undefined;
          throw error;
        },
      );
      if (!window || history !== chat.history) continue;
      // A row can be live without a copy. A snapshot without its records is not.
      const empty = end.seq === 0 && row.lastSeq > 0;
      return {
        ...snapshotOf(empty ? { ...row, freshness: "stale", syncedAt: null } : row, window, count),
        ...(empty && { hasOlder: true }),
      };
    }
  } finally {
    view?.close();
  }
}

/** Resolves once the copy has what the host has now, or the host turns out to be out of reach. */
async function whenCurrent(mux: Catalog, peer: Peer, address: string): Promise<void> {
  const { id } = mux.find(address);
  await peer.changed.until(() => !(peer.connecting || peer.redialer.dialling) || undefined);
  if (!peer.linked) return;
  const row = await peer
    .linkOrThrow()
    .call("row", { address: id })
    .catch(() => null);
  await peer.changed.until(() => {
    const session = peer.sessions.get(id);
    if (!peer.linked || !(row || session)) return true;
    if (!row || session?.state.row.generation !== row.generation || session.state.row.lastSeq < row.lastSeq)
      return undefined;
    return hasReached(session, headOf(row)) || undefined;
  });
}
