import { open, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readLog, writeLog } from "./log-file.ts";
import { type Manifest, readManifest, type TableSummary, writeManifest } from "./manifest.ts";
import { dataBlocks, entriesOf, recordOf, salvage, sequenceOf } from "./table-file.ts";

/** Is there from when a repair starts until its tables are merged. Before that, a read could find an old value. */
export const repairMarker = "repairing";

const digits = (number: number): string => String(number).padStart(6, "0");
const tableName = (number: number): string => `${digits(number)}.ldb`;
const logName = (number: number): string => `${digits(number)}.log`;

interface Survey {
  /** Undefined if it cannot be trusted. */
  manifest: Manifest | undefined;
  /** Those that count, and are there. Tables are newest first, and logs oldest first. */
  tables: number[];
  logs: number[];
  lastNumber: number;
  isNew: boolean;
}

/** Checks and mends the files of one LevelDB. Only `isIntact` may be called while it is open. */
export class Repair {
  readonly #folder: string;
  readonly #report: (loss: string) => Promise<void>;

  /** `report` is told of anything that may have cost data, before the evidence is gone. */
  constructor(folder: string, report: (loss: string) => Promise<void>) {
    this.#folder = folder;
    this.#report = report;
  }

  /** Reads every file. One that LevelDB is just replacing can give a false alarm. */
  async isIntact(): Promise<boolean> {
    const survey = await this.#survey();
    const logs = await Promise.all(survey.logs.map(async (log) => readLog(await this.#read(logName(log)))));
    return !logs.some(({ damaged }) => damaged) && (await this.#tablesPass(survey, Number.POSITIVE_INFINITY));
  }

  /** Checks the manifest, the logs, and the newest tables up to `tableBytes`, and mends the store if any is bad. */
  async run(tableBytes: number): Promise<void> {
    const survey = await this.#survey();
    if (survey.isNew) return;
    for (const name of survey.logs.map(logName)) {
      const { records, damaged } = readLog(await this.#read(name));
      if (!damaged) continue;
      await this.#report(`A write in ${name} was damaged, and was dropped.`);
      await this.#replace(name, writeLog(records));
    }
    if (!(await this.#tablesPass(survey, tableBytes))) await this.#rebuild(survey);
  }

  async #survey(): Promise<Survey> {
    const names = await readdir(this.#folder);
    const numbered = (pattern: RegExp): number[] =>
      names.flatMap((name) => pattern.exec(name)?.slice(1).map(Number) ?? []).sort((a, b) => a - b);
    const [tables, logs] = [numbered(/^(\d+)\.ldb$/).reverse(), numbered(/^(\d+)\.log$/)];
    const current = (await this.#read("CURRENT")).toString();
    const read = /^MANIFEST-\d+\n$/.test(current) ? readManifest(await this.#read(current.trim())) : undefined;
    // A manifest that was cut short names files that have since gone, and LevelDB would delete their successors.
    const complete = read && logs.includes(read.firstLog) && [...read.tables.keys()].every((n) => tables.includes(n));
    const manifest = complete ? read : undefined;
    return {
      manifest,
      tables: tables.filter((number) => manifest?.tables.has(number) ?? true),
      logs: logs.filter((number) => number >= (manifest?.firstLog ?? 0)),
      lastNumber: numbered(/^\D*(\d+)/).at(-1) ?? 0,
      isNew: current === "" && tables.length + logs.length === 0,
    };
  }

  async #tablesPass({ manifest, tables }: Survey, maxBytes: number): Promise<boolean> {
    if (!manifest) return false;
    let bytesLeft = maxBytes;
    for (const number of tables) {
      const bytes = manifest.tables.get(number) ?? 0;
      if (bytes > bytesLeft) continue;
      bytesLeft -= bytes;
      const table = await this.#read(tableName(number));
      if (table.length !== bytes || !dataBlocks(table)) return false;
    }
    return true;
  }

  /**
   * What is whole in each damaged table becomes a log, and a new manifest lists the other tables. Nothing is removed,
   * and CURRENT changes last, so a crash or a full disk only means doing it again.
   */
  async #rebuild({ manifest, tables, logs, lastNumber }: Survey): Promise<void> {
    await this.#replace(repairMarker, Buffer.alloc(0));
    const logBytes = await Promise.all(logs.map((log) => sizeOf(join(this.#folder, logName(log)))));
    // A crash while the store was first being made leaves no manifest either, and nothing to lose.
    if (!manifest && (tables.length > 0 || logBytes.some((bytes) => bytes > 0))) {
      await this.#report("The list of the store's files was damaged, or a file on it was missing. It was made again.");
    }
    const intact: TableSummary[] = [];
    let number = lastNumber;
    for (const each of tables) {
      const table = await this.#read(tableName(each));
      const summary = summarize(each, table);
      if (summary) {
        intact.push(summary);
        continue;
      }
      await this.#report(`${tableName(each)} was damaged. What was whole in it was kept.`);
      await this.#replace(logName(++number), writeLog(salvage(table).map(recordOf)));
    }
    // So that the manifest's first log is there even if no other is.
    await this.#replace(logName(++number), Buffer.alloc(0));
    const name = `MANIFEST-${digits(++number)}`;
    await this.#replace(name, writeManifest(intact, logs[0] ?? lastNumber + 1, number + 1));
    await this.#replace("CURRENT", Buffer.from(`${name}\n`));
  }

  /** Empty if the file is not there. */
  async #read(name: string): Promise<Buffer> {
    try {
      return await readFile(join(this.#folder, name));
    } catch (error) {
      if (error instanceof Error && "code" in error && error.code === "ENOENT") return Buffer.alloc(0);
      throw error;
    }
  }

  async #replace(name: string, bytes: Buffer): Promise<void> {
    const draft = join(this.#folder, "draft");
    try {
      await writeFile(draft, bytes, { flush: true });
      await rename(draft, join(this.#folder, name));
    } finally {
      await rm(draft, { force: true });
    }
    await syncFolder(this.#folder);
  }
}

export async function syncFolder(path: string): Promise<void> {
  // Windows cannot.
  if (process.platform === "win32") return;
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}

function summarize(number: number, table: Buffer): TableSummary | undefined {
  const entries = dataBlocks(table)?.flatMap((block) => [...entriesOf(block)]) ?? [];
  const [first, last] = [entries[0], entries.at(-1)];
  if (!first || !last) return undefined;
  const lastSequence = entries.reduce((most, entry) => Math.max(most, sequenceOf(entry)), 0);
  // Copies, or each would keep its whole table in memory.
  return {
    number,
    bytes: table.length,
    firstKey: Buffer.from(first.key),
    lastKey: Buffer.from(last.key),
    lastSequence,
  };
}

export async function sizeOf(path: string): Promise<number> {
  return (await stat(path).catch(() => undefined))?.size ?? 0;
}
