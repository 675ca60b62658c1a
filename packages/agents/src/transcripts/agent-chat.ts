import { AfterseqError, type Host, headOf, type Row, type SessionRecord, sameCursor } from "#core";
import { Batches, type Pending, recordsThrough } from "./batches.ts";
import { ClaudeFormat } from "./claude.ts";
import type { Delegations } from "./claude-agent.ts";
import { CodexFormat } from "./codex.ts";
import { createSession, type Outcome, type Run, rowOf } from "./destination.ts";
import { Entries } from "./entries.ts";
import type { Chat, TranscriptFile } from "./identify.ts";
import { isImported, Ledger, setsTitle } from "./ledger.ts";
import { Recent } from "./recent.ts";

/** A followed turn that does not say that it has ended is taken to have, after this much quiet. */
const quietMs = { afterReply: 2 * 60_000, otherwise: 30 * 60_000 };

/**
 * Brings one session up to date with the files of a Claude Code or Codex chat. Run again, it reads only what the files
 * have gained. After a failure it is of no more use, since its ledger may be ahead of the journal.
 */
export class AgentChat {
  readonly #ledger = new Ledger();
  readonly #files = new Map<string, Entries>();
  readonly #delegations: Delegations = new Recent(256);
  readonly #batches: Batches;
  #lineage: string | undefined;

  private constructor(host: Host) {
    this.#batches = new Batches(host, (record, waiting) => this.#tolerates(record, waiting));
  }

  /** `row` is the chat's session, if it has one yet. */
  static async open(host: Host, [main]: Chat, row: Row | undefined): Promise<AgentChat> {
    const chat = new AgentChat(host);
    const { lineage } = row?.metadata ?? {};
    const parent = main.metadata.lineage;
    chat.#lineage = lineage ?? (parent && (await rowOf(host, parent))?.metadata.lineage) ?? parent;
    if (!row) return chat;
    for await (const records of recordsThrough(host, row)) for (const record of records) chat.#ledger.recall(record);
    if (row.agent !== null || (row.lastSeq > 0 && !chat.#ledger.hasChat && row.metadata.source !== main.source)) {
      throw new AfterseqError(
        "exists",
        `The session "${row.id}" is another chat. Remove it first, or use another home.`,
      );
    }
    chat.#batches.open(row);
    return chat;
  }

  /** Whether the session is as it left it. */
  isAt(row: Row | undefined): boolean {
    const cursor = this.#batches.place?.cursor;
    return cursor && row ? sameCursor(cursor, headOf(row)) : !cursor && !row;
  }

  async run(chat: Chat, run: Run): Promise<Outcome> {
    const [main] = chat;
    const files: Entries[] = [];
    for (const file of chat) files.push(await this.#entriesOf(file));
    try {
      await this.#merge(files, run, main);
      const { turn, lastAt } = this.#ledger;
      const quietAt = lastAt + (turn?.replied ? quietMs.afterReply : quietMs.otherwise);
      const goesOn = turn !== undefined && run.followed && Math.abs(Date.now() - lastAt) < quietAt - lastAt;
      if (!goesOn) this.#batches.add(main.path, this.#ledger.closeTurn("unfinished"));
      if (this.#batches.place || this.#ledger.hasChat) await this.#send(run, main);
      await this.#batches.settle();
      return {
        place: this.#batches.place,
        problems: files.map(({ problems, reader }) => problems.report(reader.tornLine)),
        dueAt: goesOn ? quietAt : undefined,
      };
    } finally {
      await Promise.allSettled([this.#batches.settle(), ...files.map(({ reader }) => reader.rest())]);
    }
  }

  /** A file that was written anew is read from its start; the ledger knows which of its lines are old. */
  async #entriesOf(file: TranscriptFile): Promise<Entries> {
    const known = this.#files.get(file.path);
    const grown = known && file.size > known.file.size && (await known.reader.isIntact());
    if (known && (grown || known.file.stamp === file.stamp)) {
      known.file = file;
      return known;
    }
    const format =
      file.source === "codex"
        ? new CodexFormat(file.id, file.startedAt, this.#lineage)
        : new ClaudeFormat(file.startedAt, this.#delegations);
    const entries = new Entries(file, format);
    this.#files.set(file.path, entries);
    return entries;
  }

  /** Takes the files' entries by time, so that a subagent's work lands in the turn that started it. */
  async #merge(files: Entries[], run: Run, main: TranscriptFile): Promise<void> {
    const unread = [...files];
    for (let first = earliest(unread); first; first = earliest(unread)) {
      const entry = first.take();
      if (entry) {
        this.#batches.add(first.file.path, this.#ledger.take(entry));
        if (this.#batches.full) await this.#send(run, main);
        continue;
      }
      run.signal?.throwIfAborted();
      if (!(await first.fill())) unread.splice(unread.indexOf(first), 1);
      run.progress(files.reduce((sum, { reader }) => sum + reader.offset, 0));
    }
  }

  async #send(run: Run, main: TranscriptFile): Promise<void> {
    if (!this.#batches.place) {
      const metadata = { ...main.metadata, lineage: this.#lineage };
      this.#batches.open(await createSession(run, main.id, { ...main, metadata }));
    }
    await this.#batches.send(run.landed);
  }

  /** Other records change nothing, unless they are another import's, or a rename that a waiting title would undo. */
  #tolerates(record: SessionRecord, waiting: readonly Pending[]): boolean {
    if (isImported(record.event)) return false;
    this.#ledger.recall(record);
    return !setsTitle(record.event) || !waiting.some(({ event }) => setsTitle(event));
  }
}

function earliest(files: Entries[]): Entries | undefined {
  let first = files[0];
  for (const file of files) if (first && file.at < first.at) first = file;
  return first;
}
