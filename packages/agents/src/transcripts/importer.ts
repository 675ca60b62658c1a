import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { deliveries, type Host, hasCode, headOf, type ImportResult, sameCursor, type Verdict } from "#core";
import { AgentChat } from "./agent-chat.ts";
import { Overtaken } from "./batches.ts";
import { type Bookmark, Bookmarks } from "./bookmarks.ts";
import { type Outcome, type Run, rowOf } from "./destination.ts";
import { importExport } from "./export-chat.ts";
import { findFiles, isWithin, noChat, refusalOf } from "./files.ts";
import { type Chat, chatKey, groupChats, identify, type TranscriptFile } from "./identify.ts";
import { Listing } from "./listing.ts";
import { Recent } from "./recent.ts";

export interface ImportOptions {
  /** A folder for bookmarks. With one, files that have not changed are not read again. */
  bookmarks?: string | undefined;
  /**
   * Paths that are followed, or are about to be. Under them a turn that is still going on is left open, and a session
   * that was removed stays removed.
   */
  followed?: readonly string[] | undefined;
  /** Brings back the removed session of a followed file, if `paths` names that very file. */
  restore?: boolean | undefined;
  /** Called for each file as it is done. */
  onResult?(result: ImportResult): void;
  onProgress?(progress: { file: string; bytes: number; totalBytes: number }): void;
  /** Stops the import. What has landed stays, and importing again goes on from there. */
  signal?: AbortSignal | undefined;
}

/**
 * Imports Claude Code and Codex transcripts and afterseq's own exports, from files or folders. Importing again adds
 * only what is new. A file that cannot be imported has an `error` in its result; only a failure of the host rejects.
 */
export async function importTranscripts(
  host: Host,
  paths: readonly string[],
  options: ImportOptions = {},
): Promise<ImportResult[]> {
  const { signal, onProgress, restore } = options;
  const results: ImportResult[] = [];
  const report = (result: ImportResult): void => {
    results.push(result);
    options.onResult?.(result);
  };
  const { files, failures } = await findFiles(paths);
  const transcripts: TranscriptFile[] = [];
  const passedOver = [...failures];
  for (const file of files) {
    signal?.throwIfAborted();
    const identified = await identify(file);
    if ("source" in identified) transcripts.push(identified);
    else if (file.found !== "beside") passedOver.push(identified);
  }
  const chats = groupChats(transcripts);
  const totalBytes = sizeOf(chats.flat());
  const roots = options.followed?.map((path) => resolve(path)) ?? [];
  const importer = new Importer(host, options.bookmarks, 1);
  let doneBytes = 0;
  const importChat = async (chat: Chat): Promise<ImportResult[]> => {
    const followed = chat.some(({ path }) => roots.some((root) => isWithin(path, root)));
    const restores = !followed || (restore === true && chat.some(({ found }) => found === "named"));
    const progress = (bytes: number): void =>
      onProgress?.({ file: chat[0].path, bytes: doneBytes + bytes, totalBytes });
    return (await importer.import(chat, { followed, restores, signal, progress })).results;
  };
  for (const round of roundsOf(chats)) {
    signal?.throwIfAborted();
    const imports = round.map(importChat);
    // Nothing is left running when one fails.
    await Promise.allSettled(imports);
    for (const imported of imports) (await imported).forEach(report);
    doneBytes += sizeOf(round.flat());
  }
  passedOver.forEach(report);
  return results;
}

const sizeOf = (files: TranscriptFile[]): number => files.reduce((sum, { size }) => sum + size, 0);

const roundLimits = { chats: 32, bytes: 8 * 1024 * 1024 };

/** Small chats are imported side by side, so that they share syncs. Forks and exports look for earlier ones, and wait. */
function roundsOf(chats: Chat[]): Chat[][] {
  const rounds: Chat[][] = [];
  for (const chat of chats) {
    const last = rounds.at(-1);
    const waits = chat[0].source === "export" || chat[0].metadata.lineage !== undefined;
    const fits = last && last.length < roundLimits.chats && sizeOf([...last, chat].flat()) <= roundLimits.bytes;
    if (fits && !waits) last.push(chat);
    else rounds.push([chat]);
  }
  return rounds;
}

interface ChatOptions extends Pick<Run, "followed" | "signal" | "progress"> {
  /** Whether a chat whose session was removed gets a new one. */
  restores: boolean;
}

const goneNotes: Partial<Record<Verdict["kind"], string>> = {
  deleted: "Its session was removed, and stays so. To have it back, import this file by name, without --follow.",
  moved: "Its session was moved to another host.",
};

/** How long another import must have left a session alone before this one goes on. */
const yieldMs = 100;

/** Decides where each chat goes, if anywhere, and imports it. */
export class Importer {
  readonly #host: Host;
  readonly #bookmarks: Bookmarks;
  /** The chats last imported, ready to read on from where they stopped. */
  readonly #warm: Recent<string, AgentChat>;
  readonly #listing: Listing;

  constructor(host: Host, bookmarks: string | undefined, warmChats: number) {
    this.#host = host;
    this.#bookmarks = new Bookmarks(bookmarks);
    this.#listing = new Listing(host);
    this.#warm = new Recent(warmChats);
  }

  async import(chat: Chat, options: ChatOptions): Promise<{ results: ImportResult[]; dueAt?: number | undefined }> {
    const records = new Map<string, number>();
    const run: Run = {
      ...options,
      host: this.#host,
      opened: (row) => this.#bookmarks.set(chatKey(chat[0]), { address: row.address, cursor: headOf(row) }),
      landed: (path, count) => records.set(path, (records.get(path) ?? 0) + count),
    };
    const resultsOf = (more: (index: number) => Partial<ImportResult>): ImportResult[] =>
      chat.map(({ path }, i) => noChat(path, { records: records.get(path) ?? 0, ...more(i) }));
    for (let { restores } = options; ; ) {
      try {
        const { address, note, problems, dueAt } = await this.#attempt(chat, run, restores);
        return { results: resultsOf((i) => ({ address, ...problems?.[i], ...(note && { note }) })), dueAt };
      } catch (error) {
        this.#warm.delete(chatKey(chat[0]));
        if (hasCode(error, "not_found", "history_ended")) {
          // It was removed under our hands, which is not to be undone.
          if (!restores) return { results: resultsOf(() => ({ error: error.message })) };
          restores = false;
        } else if (error instanceof Overtaken) {
          await this.#awaitQuiet(error.address, options.signal);
        } else {
          const why = hasCode(error, "invalid", "exists", "conflict", "damaged") ? error.message : refusalOf(error);
          if (why === undefined) throw error;
          return { results: resultsOf(() => ({ error: why })) };
        }
      }
    }
  }

  async #attempt(
    chat: Chat,
    run: Run,
    restores: boolean,
  ): Promise<{ address: string | null; note?: string } & Partial<Outcome>> {
    const [main] = chat;
    const key = chatKey(main);
    const stamp = chat.map((file) => file.stamp).join(" ");
    const bookmark = await this.#bookmarks.get(key);
    const verdict = bookmark && (await this.#verdictOn(bookmark));
    if (bookmark?.read?.stamp === stamp && !verdict) return { address: bookmark.address, ...bookmark.read };
    const gone = verdict && goneNotes[verdict.kind];
    if (gone && (!restores || verdict.kind === "moved")) return { address: null, note: gone };

    let outcome: Outcome;
    if (main.source === "export") {
      const related = await this.#listing.find("firstRecord", main.metadata.firstRecord, chat);
      outcome = await importExport(main, related, run);
      if (outcome.place) this.#listing.add(outcome.place.row);
    } else {
      const row = await rowOf(this.#host, main.id);
      // An agent's id is journaled before its first prompt is sent, and so before its file holds a chat.
      const [runBy] =
        row?.metadata.source === main.source ? [] : await this.#listing.find("agentSessionId", main.id, chat);
      if (runBy) {
        await run.opened(runBy);
        return {
          address: runBy.address,
          note: `It is the agent's own record of "${runBy.address}", which is here already.`,
        };
      }
      const warm = this.#warm.get(key);
      const reading = warm?.isAt(row) ? warm : await AgentChat.open(this.#host, chat, row);
      if (row && (verdict || !bookmark)) await run.opened(row);
      this.#warm.set(key, reading);
      outcome = await reading.run(chat, run);
    }
    const { place, problems, dueAt } = outcome;
    if (!place) return { ...outcome, address: null };
    const read = dueAt === undefined ? { stamp, problems } : undefined;
    await this.#bookmarks.set(key, { address: place.row.address, cursor: place.cursor, read });
    return { ...outcome, address: place.row.address };
  }

  /** Undefined if the journal still has the history that the bookmark is in. */
  async #verdictOn({ address, cursor }: Bookmark): Promise<Verdict | undefined> {
    const row = await rowOf(this.#host, address);
    if (row && sameCursor(headOf(row), cursor)) return undefined;
    for await (const delivery of deliveries(this.#host.source, { address, cursor, follow: false, newest: false })) {
      return delivery.kind === "verdict" ? delivery.verdict : undefined;
    }
    return undefined;
  }

  /** Two imports that took turns would each read the session again for every batch, so the overtaken one waits. */
  async #awaitQuiet(address: string, signal: AbortSignal | undefined): Promise<void> {
    let seq: number | undefined;
    for (let waitMs = yieldMs, waits = 0; waits < 8; waits++, waitMs *= 2) {
      const now = (await rowOf(this.#host, address))?.lastSeq;
      if (waits > 0 && now === seq) return;
      seq = now;
      await setTimeout(waitMs, undefined, { signal });
    }
  }
}
