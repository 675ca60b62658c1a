import {
  Address,
  AfterseqError,
  type Cancel,
  Host,
  hasCode,
  PeerName,
  type PeerStatus,
  parse,
  type Row,
  type Runtime,
  systemRuntime,
  within,
} from "#core";
import { type LevelStore, type Location, locate } from "#store";
import { Catalog } from "./catalog.ts";
import type { Bounds } from "./copies/budget.ts";
import { resolveTarget, type Target } from "./link/target.ts";
import { muxSource, sync } from "./mux-source.ts";
import type { View } from "./view.ts";

export interface StoreOptions {
  /** The folder for the copies; in a browser, the name of an IndexedDB database. */
  path?: string | undefined;
  /** In place of `path`: any level store. With neither, copies are kept in memory only. */
  store?: LevelStore | undefined;
  /** In place of either: a store together with what its place can do. */
  location?: Location | undefined;
  /** Reads the store and never writes it, as a tab must while another tab has it. */
  readOnly?: boolean | undefined;
  bounds?: Partial<Bounds> | undefined;
  runtime?: Runtime | undefined;
}

export interface MuxOptions extends StoreOptions {
  /** By name. Copies are kept under the name, so keep it when a machine's link changes. */
  peers?: Record<string, Target> | undefined;
}

/** A value that changes. It fits React's `useSyncExternalStore` as it is. */
export interface Subscribable<T> {
  readonly subscribe: (listener: () => void) => Cancel;
  /** The same object until something changes. */
  readonly getSnapshot: () => T;
}

/** How long opening waits for a store that may hang. If it opens later, it is taken up then. */
const storePatienceMs = 2000;

/** Links to peers, keeps copies of their sessions, and hands out views. Addresses are `PEER/ID`. */
export class Mux extends Host {
  readonly #catalog: Catalog;
  readonly #rows: Subscribable<readonly Row[]>;
  readonly #peers: Subscribable<readonly PeerStatus[]>;

  /** Use `openMux` or `openMirror`. */
  constructor(catalog: Catalog) {
    super(muxSource(catalog), () => catalog.close(), catalog.runtime);
    this.#catalog = catalog;
    this.#rows = {
      subscribe: (listener) => catalog.rows.watch(() => listener()),
      getSnapshot() {
        catalog.checkAlive();
        return catalog.rows.all();
      },
    };
    let peers: PeerStatus[] | undefined;
    catalog.peersChanged.add(() => {
      peers = undefined;
    });
    this.#peers = {
      subscribe: (listener) => catalog.peersChanged.add(listener),
      getSnapshot() {
        peers ??= [...catalog.peers.values()].map((peer) => peer.status());
        return peers;
      },
    };
  }

  /** Every row, newest first, with the rescued copies among them. */
  rows(): Subscribable<readonly Row[]> {
    return this.#rows;
  }

  /** The state of each link. A mirror has one, with no name. */
  peers(): Subscribable<readonly PeerStatus[]> {
    return this.#peers;
  }

  /** Opens a view, which paints from the copy and then follows the host. Close it when it leaves the screen. */
  open(address: string): View {
    return this.#catalog.views.open(parse(Address, address, "address"));
  }

  /** Dials now, and resolves once the copies of every peer, or of one, are current and on disk. */
  async sync(peer?: string): Promise<void> {
    const { mirror } = this.#catalog;
    // A mirror's peers are those of the mux behind it.
    if (mirror && peer !== undefined) await this.call("sync", { peer });
    await sync(this.#catalog, mirror ? undefined : peer);
  }

  /** Starts keeping a peer's sessions. A name that is in use gets the new link and keeps its copies. */
  addPeer(name: string, target: Target): void {
    const options = resolveTarget(target);
    this.#owning.peer(parse(PeerName, name, "peer name")).redialer.start(options);
  }

  /** Forgets a peer. Its copies stay as rescued, unless `purge` is set. */
  async removePeer(name: string, { purge = false }: { purge?: boolean } = {}): Promise<void> {
    await this.#owning.removePeer(name, purge);
  }

  /** Names the journal on this machine, so that a session that moves there leaves no stale copy. */
  setOwnHost(hostId: string | null): void {
    this.#catalog.moves.ownHostId = hostId;
  }

  /** Says that a peer's machine is paused. It is not dialled until `resumePeer` or `wakePeer`. */
  pausePeer(name: string): void {
    this.#owning.namedPeer(name).redialer.pause();
  }

  /** Says that a peer's machine is back, and dials it now. */
  resumePeer(name: string): void {
    this.#owning.namedPeer(name).redialer.resume();
  }

  /** Runs the peer's `wake`, and resolves once its link is up. */
  async wakePeer(name: string): Promise<void> {
    await this.call("peer.wake", { name });
  }

  /** Keeps a session whole, whatever its size or age. Fails with `too_large` if it does not fit the pinned budget. */
  async pin(address: string): Promise<void> {
    await this.call("copy.pin", { address, pinned: true });
  }

  async unpin(address: string): Promise<void> {
    await this.call("copy.pin", { address, pinned: false });
  }

  /** Drops this machine's copy of a session, or a rescued copy. The host keeps what it has. */
  async dropCopy(address: string): Promise<void> {
    await this.call("copy.drop", { address });
  }

  /** The catalog, for a change to its peers. */
  get #owning(): Catalog {
    if (!this.#catalog.mirror) return this.#catalog;
    throw new AfterseqError("unsupported", "A mirror has no peers of its own. Do this on the mux that it mirrors.");
  }
}

async function openCatalog(options: StoreOptions, mirror: boolean): Promise<Catalog> {
  const { path, store, runtime = systemRuntime, bounds = {}, readOnly = false } = options;
  let { location } = options;
  if (store) location = { db: store, name: "the given store" };
  else if (path !== undefined) location = await locate(path);
  const catalog = new Catalog({ location, runtime, bounds, mirror, readOnly });
  const loading = catalog.store
    .load((stored) => catalog.restore(stored))
    .catch((error) => {
      // Live chat needs no store, so other faults are only reported. These two are the caller's to settle.
      if (hasCode(error, "locked", "incompatible")) throw error;
    });
  await (location?.dependable ? loading : within(runtime, storePatienceMs, loading));
  return catalog;
}

/** Opens a mux. It resolves once the copies are loaded, and waits for no network. */
export async function openMux(options: MuxOptions = {}): Promise<Mux> {
  const peers = Object.entries(options.peers ?? {}).map(
    ([name, target]) => [parse(PeerName, name, "peer name"), resolveTarget(target)] as const,
  );
  const mux = new Mux(await openCatalog(options, false));
  for (const [name, target] of peers) mux.addPeer(name, target);
  return mux;
}

/**
 * Opens a mux on one host, usually a daemon or another mux, and shows everything that it has under the same addresses.
 * Its copies are a cache: it rescues nothing, and drops what that host drops. Other calls go to the host.
 */
export async function openMirror(target: Target, options: StoreOptions = {}): Promise<Mux> {
  const resolved = resolveTarget(target);
  const catalog = await openCatalog(options, true);
  const mux = new Mux(catalog);
  catalog.peer("").redialer.start(resolved);
  return mux;
}
