import { Host, type Runtime, systemRuntime } from "#core";
import { type Location, locate } from "#store";
import { Journal } from "./journal.ts";
import { LevelJournalStore, type LevelTuning } from "./level/level-journal-store.ts";

export interface JournalOptions {
  /** The folder that holds it. It is created if need be. */
  path: string;
}

/** Opens a journal: the durable records of the sessions that this host owns. One process holds it at a time. */
export async function openJournal({ path }: JournalOptions): Promise<Host> {
  return openJournalAt(await locate(path), systemRuntime);
}

/** `openJournal`, with the store and the clock passed in. */
export async function openJournalAt(location: Location, runtime: Runtime, tuning?: LevelTuning): Promise<Host> {
  const journal = new Journal(await LevelJournalStore.open(location, runtime, tuning), runtime);
  return new Host(journal, () => journal.close(), runtime);
}
