// How a mux reads: from its copy where that will do, and from the host otherwise. It gives no verdicts of its own.

import {
  AfterseqError,
  type Attachment,
  type AttachRequest,
  type CallInput,
  type Cursor,
  type Delivery,
  isStub,
  type Page,
  type PageRequest,
  pageOf,
  sameCursor,
  startOf,
  within,
} from "#core";
import type { Catalog } from "./catalog.ts";
import { deferredAttachment } from "./connect.ts";
import { DamagedSpan } from "./copies/copy-store.ts";
import type { RunReader } from "./copies/run-reader.ts";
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

/** Reads this machine's copy, and again if a block left it meanwhile: merged, trimmed, or found damaged. */
async function fromCopy<T>(
  mux: Catalog,
  address: string,
  read: (reader: RunReader) => Promise<T | null>,
): Promise<T | null> {
  for (;;) {
    const reader = mux.chat(address)?.reader();
    try {
      return reader ? await read(reader) : null;
    } catch (error) {
      const left = error instanceof DamagedSpan && !mux.chat(address)?.reader().spans.includes(error.span);
      if (!left) throw error;
    }
  }
}

/** A page from the copy, or null if it does not reach there. */
export function copiedPage(
  mux: Catalog,
  { address, before, afterSeq = 0, records }: PageRequest,
): Promise<Page | null> {
  return fromCopy(mux, address, (reader) => reader.before(before, afterSeq, records));
}

/** A page from the copy, or else from the host. A `whole` page has no stubs, if the host is in reach. */
export async function readOlder(mux: Catalog, request: PageRequest, whole = false): Promise<Page> {
  const { peer, id } = mux.find(request.address);
  try {
    const page = await copiedPage(mux, request);
    if (page && !(whole && peer?.linked && page.blocks.some(isStub))) return page;
  } catch (error) {
    if (!peer?.linked) throw error;
  }
  if (!peer?.linked) throw beyondCopy(mux, request.address);
  return peer.linkOrThrow().page({ ...request, address: id });
}

export async function locate(mux: Catalog, { address, generation, seq }: CallInput<"locate">): Promise<Cursor> {
  const { peer, id } = mux.find(address);
  if (peer) await whenDialled(mux, peer);
  if (peer?.linked) return peer.linkOrThrow().call("locate", { address: id, generation, seq });
  const cursor = await fromCopy(mux, address, (reader) => reader.cursorAt(seq));
  if (cursor?.generation === generation) return cursor;
  throw beyondCopy(mux, address);
}

/**
 * Passes an attach on to the host. With the host out of reach, it gives what the copy has and then fails. So it does for
 * a mirror if the copy has had its verdict and stays, since the row that the mirror has is then the copy's.
 */
export function attach(mux: Catalog, request: AttachRequest, wake: () => void): Attachment {
  const open = async (): Promise<Attachment> => {
    const { peer, id } = mux.find(request.address);
    peer?.redialer.glance();
    if (peer) await whenDialled(mux, peer);
    if (!peer?.linked || (request.newest && mux.session(request.address)?.state.halted))
      return attachToCopy(mux, request);
    return peer.linkOrThrow().attach({ ...request, address: id }, wake);
  };
  return deferredAttachment(open());
}

function attachToCopy(mux: Catalog, request: AttachRequest): Attachment {
  const { address, follow, newest } = request;
  const rescued = mux.isRescued(address);
  let { cursor } = request;
  let ended = false;
  const next = async (reader: RunReader): Promise<Page | null> => {
    const { end } = reader;
    if (!end) return null;
    if (rescued && sameCursor(cursor, end)) return pageOf(end, []);
    // A follower that wants every record waits for the host rather than take a stub.
    if (!newest) return reader.after(cursor, !follow || rescued);
    const proven = sameCursor(cursor, startOf(end.generation)) || (await reader.holds(cursor));
    return proven ? reader.before(end, cursor.seq) : null;
  };
  const pull = async (): Promise<Delivery | undefined> => {
    if (ended) return undefined;
    const page = await fromCopy(mux, address, next);
    if (!page) throw beyondCopy(mux, address);
    cursor = page.end;
    // A rescued copy is all there is. Any other may be behind its host.
    ended = rescued && cursor.seq === mux.chat(address)?.end?.seq;
    return { kind: "page", page, caughtUp: ended };
  };
  return { pull, close() {} };
}
