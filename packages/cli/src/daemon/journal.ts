import { AfterseqError, type Host } from "#core";
import { openJournal } from "#journal";
import type { Home } from "../home/home.ts";

/** `db` is what `serve --db` said, now or at an earlier start. It may hold a password. */
export function openHomeJournal(home: Home, db: string | undefined): Promise<Host> {
  if (db !== undefined) throw new AfterseqError("unsupported", "This build has no PostgreSQL store.");
  return openJournal({ path: home.path("journal") });
}
