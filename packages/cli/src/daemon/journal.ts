import { type JournalHost, openJournal } from "#journal";
import type { Home } from "../home/home.ts";

/** `db` is what `serve --db` said, now or at an earlier start. It may hold a password. */
export function openHomeJournal(home: Home, db: string | undefined): Promise<JournalHost> {
  return openJournal(db === undefined ? { path: home.path("journal") } : { db });
}
