import {
  AfterseqError,
  addressOf,
  answering,
  type CallHandlers,
  type CallInput,
  calls,
  formatBytes,
  hasCode,
  notFound,
  type Row,
  type Source,
  within,
} from "#core";
import type { Catalog } from "./catalog.ts";
import { spanBytes } from "./copies/copy.ts";
import { verifyCopies } from "./copies/verify.ts";
import { joinOutboxes } from "./outbox.ts";
import { attach, locate, readOlder, whenDialled } from "./reads.ts";
import { snapshot } from "./snapshot.ts";
import { catchUp, whenFetched } from "./sync/catch-up.ts";
import type { Peer } from "./sync/peer.ts";

/** How long a write waits for its own effect to show in the rows. */
const echoMs = 1000;

/** A mux as a Source. Reads come from copies where they can; writes go to the session's host. */
export function muxSource(mux: Catalog): Source {
  const forward: Source["call"] = async (name, input) => {
    const address = addressOf(input);
    if (!mux.mirror && (address === undefined || calls[name].route !== "address")) {
      throw new AfterseqError("unsupported", `A mux does not offer "${name}".`);
    }
    const { peer, id } = mux.resolve(address ?? "");
    return peer.withLink((link) => link.call(name, address === undefined ? input : { ...input, address: id }));
  };
  return {
    watch: (listener) => mux.rows.watch(listener),
    attach: (request, wake) => attach(mux, request, wake),
    page: (request) => readOlder(mux, request, true),
    async append(request) {
      const { peer, id } = mux.resolve(request.address);
      return peer.withLink((link) => link.append({ ...request, address: id }));
    },
    call: answering({ ...sessionHandlers(mux, forward), ...(mux.mirror ? {} : copyHandlers(mux)) }, forward),
  };
}

function sessionHandlers(mux: Catalog, forward: Source["call"]): CallHandlers {
  const { outbox } = mux;
  const echo = (peer: Peer, seen: () => boolean): Promise<unknown> =>
    within(
      mux.runtime,
      echoMs,
      peer.changed.until(() => !peer.linked || seen() || undefined),
    );
  /** A prompt can wait in a mirror, in the mux behind it, or in both. */
  const review = async (name: "outbox.send" | "outbox.drop", id: string, own: () => Promise<void>): Promise<null> => {
    const address = outbox.items().find((item) => item.id === id)?.address;
    if (mux.mirror && address === undefined) return forward(name, { id });
    const there = mux.mirror ? mux.session(address ?? "")?.state.row.outbox : undefined;
    if (!there?.some((item) => item.id === id)) return own().then(() => null);
    await forward(name, { id }).catch((error) => (hasCode(error, "not_found") ? null : Promise.reject(error)));
    if (outbox.has(id)) await own();
    return null;
  };
  return {
    list({ prefix = "" }) {
      mux.checkAlive();
      return mux.rows.all().filter(({ address }) => address.startsWith(prefix));
    },
    row: ({ address }) => freshRow(mux, address),
    locate: (input) => locate(mux, input),
    snapshot: (input) => snapshot(mux, input),
    async create(input) {
      const { peer, id } = mux.resolve(input.address);
      const row = await forward("create", input);
      await echo(peer, () => peer.sessions.get(id)?.state.row.generation === row.generation);
      return { ...row, address: input.address };
    },
    async remove(input) {
      if (mux.isRescued(input.address)) return mux.dropCopy(input.address).then(() => null);
      const { peer, id } = mux.resolve(input.address);
      await forward("remove", input);
      await echo(peer, () => peer.sessions.get(id)?.state.row.generation !== input.generation);
      return null;
    },
    prompt: (input) => outbox.submit(input),
    outbox: async (input) =>
      joinOutboxes(mux.mirror ? await forward("outbox", input).catch(() => []) : [], outbox.items()),
    "outbox.send": ({ id }) => review("outbox.send", id, () => outbox.release(id)),
    "outbox.drop": ({ id }) => review("outbox.drop", id, () => outbox.drop(id)),
  };
}

/** A mirror leaves these to the mux that it mirrors. */
function copyHandlers(mux: Catalog): CallHandlers {
  return {
    meta: () => ({ hostId: null, error: null }),
    peers() {
      mux.checkAlive();
      return [...mux.peers.values()].map((peer) => peer.status());
    },
    "peer.wake": ({ name }) =>
      mux
        .namedPeer(name)
        .redialer.wake()
        .then(() => null),
    sync: ({ peer }) => sync(mux, peer).then(() => null),
    verify: () => verifyCopies(mux),
    copies: () => mux.status(),
    copy({ address }) {
      const { start, end, spans = [] } = mux.chat(address)?.reader() ?? {};
      return start && end ? { start, end, bytes: spanBytes(spans) } : null;
    },
    "copy.drop": ({ address }) => mux.dropCopy(address).then(() => null),
    "copy.pin": (input) => pin(mux, input).then(() => null),
  };
}

/** Brings every peer, or one, up to date and saves. One that fails does not keep the others from finishing. */
export async function sync(mux: Catalog, name?: string): Promise<void> {
  const peers =
    name === undefined ? [...mux.peers.values()].filter(({ redialer }) => redialer.options) : [mux.namedPeer(name)];
  const results = await Promise.allSettled(peers.map(catchUp));
  await mux.store.save();
  const errors = results.flatMap((result) => (result.status === "rejected" ? [AfterseqError.from(result.reason)] : []));
  if (errors[0]) throw new AfterseqError(errors[0].code, errors.map(({ message }) => message).join("\n"));
}

/** The host's row if it is in reach, so that a handle is bound to the generation that is there now. */
async function freshRow(mux: Catalog, address: string): Promise<Row> {
  mux.checkAlive();
  const { peer, id } = mux.find(address);
  if (peer) await whenDialled(mux, peer);
  if (peer?.linked) {
    try {
      // A link can be dead for some seconds before that is known, and the copy will do.
      const row = await within(mux.runtime, echoMs, peer.linkOrThrow().call("row", { address: id }));
      const known = mux.chat(address)?.row();
      if (row && known?.cursor !== row.cursor && !mux.session(address)?.state.halted) {
        return { ...row, address, pinned: known?.pinned ?? false, outbox: known?.outbox ?? [] };
      }
    } catch (error) {
      if (hasCode(error, "not_found") && !mux.session(address)?.state.halted) throw notFound(address);
      if (!hasCode(error, "unreachable", "not_found")) throw error;
    }
  }
  const chat = mux.chat(address);
  if (!chat) throw mux.missing(address);
  return chat.row();
}

async function pin(mux: Catalog, { address, pinned }: CallInput<"copy.pin">): Promise<void> {
  const { peer } = mux.resolve(address);
  await whenDialled(mux, peer);
  const session = mux.session(address);
  if (!session) throw mux.missing(address);
  const { budget } = mux;
  const overflows = (): boolean => session.copy.full || session.bytes > budget.keptRoomFor(session);
  const refusal = new AfterseqError(
    "too_large",
    `"${address}" does not fit in the ${formatBytes(budget.bounds.keptBytes)} for pinned and rescued copies. Unpin or remove some.`,
  );
  if (pinned && session.bytes > budget.keptRoomFor(session)) throw refusal;
  await session.pin(pinned);
  // Out of reach, the pin stands and the rest is fetched when the host is back.
  if (pinned && peer.linked)
    await whenFetched(peer, [session]).catch((error) =>
      hasCode(error, "unreachable") ? undefined : Promise.reject(error),
    );
  const refused = pinned && overflows();
  if (refused) await session.pin(false);
  if (refused || !pinned) mux.madeRoom();
  await mux.store.save();
  if (refused) throw refusal;
}
