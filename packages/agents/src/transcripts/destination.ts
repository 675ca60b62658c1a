import { type Cursor, type Host, hasCode, type ImportResult, type Row, truncate } from "#core";
import { Overtaken } from "./batches.ts";
import type { TranscriptFile } from "./identify.ts";

/** What reading one chat needs from the import that it is part of. */
export interface Run {
  readonly host: Host;
  readonly signal: AbortSignal | undefined;
  /** Whether somebody will come back for the rest of a turn that is still going on. */
  readonly followed: boolean;
  /** Called with the session before anything is written to it. */
  opened(row: Row): Promise<void>;
  /** Called when this many records from a file have landed. */
  landed(path: string, records: number): void;
  /** Called with how many of the chat's bytes have been read. */
  progress(bytes: number): void;
}

export interface Outcome {
  /** Undefined if there was no chat. */
  place: { row: Row; cursor: Cursor } | undefined;
  /** For each file, in order. */
  problems: Pick<ImportResult, "skipped" | "problems">[];
  /** Set if a turn was left open: when to look again if the files do not change. */
  dueAt?: number | undefined;
}

export function rowOf(host: Host, address: string): Promise<Row | undefined> {
  return host.call("row", { address }).catch((error) => {
    if (!hasCode(error, "not_found")) throw error;
    return undefined;
  });
}

export async function createSession(run: Run, address: string, file: TranscriptFile): Promise<Row> {
  const entries = Object.entries({ source: file.source, file: file.path, ...file.metadata });
  const metadata = Object.fromEntries(entries.flatMap(([key, text]) => (text ? [[key, truncate(text, 500)]] : [])));
  try {
    const row = await run.host.call("create", {
      address,
      cwd: file.cwd?.slice(0, 4096),
      metadata,
      createdAt: file.startedAt,
    });
    await run.opened(row);
    return row;
  } catch (error) {
    throw hasCode(error, "exists") ? new Overtaken(address) : error;
  }
}
