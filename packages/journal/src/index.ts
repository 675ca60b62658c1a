import { AfterseqError, Host, type Leases, type Runtime, type SharedSettings, systemRuntime } from "#core";
import { type Location, locate } from "#store";
import { Journal } from "./journal.ts";
import { LevelJournalStore, type LevelTuning } from "./level/level-journal-store.ts";
import { isShared, type SharedStore, type Store } from "./store.ts";

export { type MoveOptions, moveSession } from "./move/move.ts";

/** One of `path` and `db`. */
export interface JournalOptions {
  /** The folder that holds it, which is created if need be. One process has it open at a time. */
  path?: string | undefined;
  /** A `postgres://` URL. Any number of processes have it open at a time. */
  db?: string | undefined;
}

/** An open journal. */
export class JournalHost extends Host {
  /** Its folder, or its database's URL without the password. */
  readonly location: string;
  /** Decide which daemon runs a session's agent. */
  readonly leases: Leases;
  /** What the daemons of a database have in common. A folder has none. */
  readonly settings: SharedSettings | undefined;

  constructor(store: Store | SharedStore, location: string, runtime: Runtime) {
    const journal = new Journal(store, runtime);
    super(journal, () => journal.close(), runtime);
    this.location = location;
    this.leases = journal.leases;
    this.settings = isShared(store) ? store.settings : undefined;
  }
}

/** Opens a journal: the durable records of the sessions that this host owns. */
export async function openJournal({ path, db }: JournalOptions): Promise<JournalHost> {
  if (path !== undefined && db === undefined) return openJournalAt(await locate(path), systemRuntime);
  if (path !== undefined || db === undefined) throw new AfterseqError("invalid", "Give a journal one of path and db.");
  const { PostgresStore } = await import("./postgres/postgres-store.ts");
  const store = await PostgresStore.open(db, systemRuntime);
  return new JournalHost(store, store.name, systemRuntime);
}

/** `openJournal`, with the store and the clock passed in. */
export async function openJournalAt(location: Location, runtime: Runtime, tuning?: LevelTuning): Promise<JournalHost> {
  return new JournalHost(await LevelJournalStore.open(location, runtime, tuning), location.name, runtime);
}
