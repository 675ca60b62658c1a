import PQueue from "p-queue";
import * as v from "valibot";
import { type Block, hasCode, limits, pageOf, parseBlock, reseal, sameCursor } from "#core";
import { isRun, looseRecords, passesSeal } from "../pieces.ts";
import type { Change } from "../store.ts";
import { Bytes, byteArrays, type Query } from "./database.ts";

const headerBytes = 37;
const sweptPerRead = 10_000;

const Loose = v.object({ bytes: Bytes, sealed: v.boolean() });
const readTail = `
  with tail as (select last_seq, bytes from afterseq.tails where generation = $1 order by 1 limit ${4 * looseRecords})
  select last_seq, bytes, false as sealed from tail
  union all (select last_seq, bytes, true from afterseq.blocks
             where generation = $1 and last_seq < (select min(last_seq) from tail) order by 1 desc limit 1)
  order by 1`;
const findDue = `
  select generation from afterseq.tails group by 1
  having max(at) <= now() - $1 * interval '1 ms' or sum(length(bytes)) >= ${limits.blockRawBytes}
  order by random() limit ${sweptPerRead}`;

/**
 * Compresses the small appends of a session into blocks, behind the commits. It changes no record and no row, so any
 * daemon may do it at any time, and what is left undone only takes more room until a later sweep.
 */
export class Sealer {
  readonly #query: Query;
  readonly #queue = new PQueue({ concurrency: 2 });
  readonly #due = new Set<string>();
  #stopped = false;

  constructor(query: Query) {
    this.#query = query;
  }

  committed(change: Change): void {
    if (change.kind !== "append" || !change.pieces.some(isRun)) return;
    const { generation, lastSeq } = change.row;
    const before = change.pieces[0]?.start.seq ?? lastSeq;
    if (passesSeal(before, lastSeq)) this.#add(generation);
  }

  /** Seals the tails that are big, or have had no append for `quietMs`. */
  async sweep(quietMs: number): Promise<void> {
    const due = await this.#query(v.object({ generation: v.string() }), findDue, [quietMs]);
    for (const { generation } of due) this.#add(generation);
    await this.#queue.onIdle();
  }

  stop(): void {
    this.#stopped = true;
    this.#queue.clear();
  }

  #add(generation: string): void {
    if (this.#stopped || this.#due.has(generation)) return;
    this.#due.add(generation);
    // A failure of the database is reported where it is met, and damage by the reader that meets it.
    this.#queue.add(() => this.#seal(generation)).catch(() => {});
  }

  async #seal(generation: string): Promise<void> {
    this.#due.delete(generation);
    // Sealed appends lie between some runs of loose ones.
    const runs: [Block, ...Block[]][] = [];
    let topUp: Block | undefined;
    for (const { bytes, sealed } of await this.#query(Loose, readTail, [generation])) {
      const block = intact(generation, bytes);
      const run = runs.at(-1);
      if (!block) continue;
      if (sealed) topUp = isSmall(block) ? block : undefined;
      else if (run && follows(run.at(-1), block)) run.push(block);
      else runs.push(topUp && follows(topUp, block) ? [topUp, block] : [block]);
    }
    for (const run of runs) {
      const blocks = reseal(pageOf(run[0].start, run));
      await this.#query(v.unknown(), "select afterseq.seal($1, $2, $3, $4, $5)", [
        generation,
        run.map(({ end }) => end.seq),
        byteArrays(run.map(({ bytes }) => bytes.subarray(0, headerBytes))),
        blocks.map(({ end }) => end.seq),
        byteArrays(blocks.map(({ bytes }) => bytes)),
      ]);
    }
  }
}

const follows = (before: Block | undefined, block: Block): boolean => !!before && sameCursor(before.end, block.start);

function isSmall({ start, end, rawBytes }: Block): boolean {
  return end.seq - start.seq < looseRecords && rawBytes < limits.blockRawBytes / 2;
}

function intact(generation: string, bytes: Uint8Array): Block | undefined {
  try {
    return parseBlock(generation, bytes);
  } catch (error) {
    if (hasCode(error, "damaged")) return undefined;
    throw error;
  }
}
