// An export's events are stored exactly as they are, so they cannot name their lines as a transcript's do. What is new
// is found by walking the session and the file side by side.

import * as v from "valibot";
import { checkEvent, checksum, hasCode, parse, type Row, SessionId, type SessionRecord, truncate, weigh } from "#core";
import { Batches, type Pending, recordsThrough } from "./batches.ts";
import { createSession, type Outcome, type Run, rowOf } from "./destination.ts";
import { ExportedRecord, type TranscriptFile } from "./identify.ts";
import { LineReader, tooLong } from "./line-reader.ts";
import { Marks } from "./marks.ts";
import { Problems } from "./problems.ts";

const markOf = ({ at, event }: Pick<SessionRecord, "at" | "event">): number => checksum([at, event]);

/** Imports one of our own exports: into a `related` session, which began as it does, or one named after the file. */
export async function importExport(file: TranscriptFile, related: readonly Row[], run: Run): Promise<Outcome> {
  const { firstRecord } = file.metadata;
  const name = v.is(SessionId, file.id) ? file.id : "export";
  const tried = new Set<string>();
  for (const { id } of related) {
    tried.add(id);
    const row = await rowOf(run.host, id);
    const outcome = row && (await importInto(row, file, run));
    if (outcome) return outcome;
  }
  for (let count = 1; ; count++) {
    const address = count === 1 ? name : `${truncate(name, 60)}-${count}`;
    if (tried.has(address)) continue;
    const metadata = { firstRecord, importedAt: String(Date.now()) };
    const row = (await rowOf(run.host, address)) ?? (await createSession(run, address, { ...file, metadata }));
    const outcome = await importInto(row, file, run);
    if (outcome) return outcome;
  }
}

/** Undefined if the session is another history than the file's, in which case nothing was written. */
async function importInto(row: Row, file: TranscriptFile, run: Run): Promise<Outcome | undefined> {
  const reader = new LineReader(file.path);
  const problems = new Problems();
  const session = new Alignment(run, row, file);
  // Records that were made before this import began are copies too, so they are another import's.
  const startedAt = Date.now();
  const batches = new Batches(run.host, ({ at }) => at >= startedAt);
  batches.open(row);
  try {
    for (let lines = await reader.read(file.size); lines; lines = await reader.read(file.size)) {
      run.signal?.throwIfAborted();
      for (const { number, objects, problem, cut } of lines) {
        problems.add(number, cut ? tooLong : problem);
        for (const object of cut ? [] : objects) {
          const record = pendingOf(object);
          if (typeof record === "string") problems.add(number, record);
          if (typeof record !== "object") continue;
          const standing = session.passed ? session.after(record) : await session.find(record);
          if (standing === "foreign") return undefined;
          if (standing === "new") batches.add(file.path, [record]);
          if (batches.full) await batches.send(run.landed);
        }
      }
      run.progress(reader.offset);
    }
    await batches.send(run.landed);
    await batches.settle();
    return { place: batches.place, problems: [problems.report(reader.tornLine)] };
  } finally {
    await Promise.allSettled([batches.settle(), reader.rest(), session.close()]);
  }
}

/** The record, or what is wrong with it. Undefined for a line of some other kind. */
function pendingOf(object: Record<string, unknown>): Pending | string | undefined {
  if (!("event" in object || "seq" in object)) return undefined;
  try {
    const { at } = parse(ExportedRecord, object, "record");
    const { event } = object;
    checkEvent(event, "Its event");
    return { at, event, weight: weigh(event) };
  } catch (error) {
    if (!hasCode(error, "invalid", "too_large")) throw error;
    return error.message;
  }
}

type Standing = "held" | "new" | "foreign";

/** Finds a file's records among a session's, in order. Between them may stand what was appended to it here. */
class Alignment {
  /** The session has nothing more: the rest of the file is new. */
  passed = false;
  readonly #pages: AsyncGenerator<SessionRecord[]>;
  /** A record older than this was not appended here. If the file lacks it and goes on, they are two histories. */
  readonly #importedAt: number;
  /** The session's records after the last one that the file has too. */
  #beyond = new Marks();
  #records: SessionRecord[] = [];
  #related: boolean;
  readonly #takesMore: boolean;

  constructor(run: Run, row: Row, file: TranscriptFile) {
    this.#pages = recordsThrough(run.host, row);
    this.#importedAt = Number(row.metadata.importedAt ?? Number.POSITIVE_INFINITY);
    this.#related = row.metadata.firstRecord === file.metadata.firstRecord;
    this.#takesMore = row.agent === null;
  }

  async find(record: Pending): Promise<Standing> {
    const mark = markOf(record);
    let diverged = false;
    for (;;) {
      const held = this.#records.pop();
      if (held) {
        const heldMark = markOf(held);
        if (heldMark === mark) break;
        diverged ||= held.at < this.#importedAt;
        this.#beyond.add(heldMark);
        continue;
      }
      const page = await this.#pages.next();
      this.passed = page.done === true;
      if (page.done) return this.#related && this.#takesMore && !diverged ? "new" : "foreign";
      this.#records = page.value.reverse();
    }
    this.#related = true;
    this.#beyond = new Marks();
    return "held";
  }

  after(record: Pending): Standing {
    return !this.#beyond.empty && this.#beyond.has(markOf(record)) ? "held" : "new";
  }

  async close(): Promise<void> {
    await this.#pages.return(undefined);
  }
}
