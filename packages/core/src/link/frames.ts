// What travels on a link. docs/protocol.md describes the exchange.
// Rows and calls travel as JSON text, because they carry users' text and msgpackr would alter some of it.

import * as v from "valibot";
import { copyOf } from "../encoding/pack.ts";
import { AfterseqError, Failure } from "../error.ts";
import { formatBytes, limits } from "../limits.ts";
import { parseBlock } from "../records/block.ts";
import { Count, Counts, Cursor } from "../records/cursor.ts";
import { checksum } from "../records/digest.ts";
import { bytesOf, type Page, pageOf } from "../records/page.ts";
import { Verdict } from "../records/verdict.ts";
import { Row } from "../rows/row.ts";
import { AppendFrame } from "./append-frame.ts";

export const protocolVersion = 1;
/** Where a server takes links. */
export const linkPath = "/link";

const id = Count;

/** The first frame. It keeps this shape in every version, so that a mismatch can be named. */
export const Hello = v.object({ kind: v.literal("hello"), version: v.number(), token: v.string() });

/** Each `request` is checked by the schema of its kind, so that a bad one fails alone. */
export const clientFrames = {
  append: AppendFrame,
  page: v.object({ kind: v.literal("page"), id, request: v.unknown() }),
  attach: v.object({ kind: v.literal("attach"), id, request: v.unknown() }),
  call: v.object({ kind: v.literal("call"), id, name: v.string(), json: v.string() }),
  watch: v.object({ kind: v.literal("watch"), id, buckets: v.pipe(v.array(Count), v.maxLength(4096)) }),
  /** The reader has taken this many more bytes of an attach. */
  credit: v.object({ kind: v.literal("credit"), id, bytes: Count }),
  /** Ends an attach or a watch. */
  detach: v.object({ kind: v.literal("detach"), id }),
};
export type ClientFrame = v.InferOutput<(typeof clientFrames)[keyof typeof clientFrames] | typeof Hello>;

export const serverFrames = {
  welcome: v.object({ kind: v.literal("welcome"), version: v.number(), hostId: v.nullable(v.string()) }),
  /** The last frame of a link that the host will not serve. */
  refused: v.object({ kind: v.literal("refused"), error: Failure }),
  /** Some of a frame's appends, by their index in it. `heads` has three numbers for each: index, seq and digest. */
  appended: v.object({ kind: v.literal("appended"), id, heads: Counts, failures: v.array(v.tuple([Count, Failure])) }),
  reply: v.object({ kind: v.literal("reply"), id, json: v.string() }),
  page: v.object({
    kind: v.literal("page"),
    id,
    start: Cursor,
    blocks: v.array(v.custom<Uint8Array>((block) => block instanceof Uint8Array)),
    caughtUp: v.boolean(),
  }),
  verdict: v.object({ kind: v.literal("verdict"), id, verdict: Verdict }),
  rows: v.object({ kind: v.literal("rows"), id, json: v.string() }),
  failed: v.object({ kind: v.literal("failed"), id, error: Failure }),
};
export type ServerFrame = v.InferOutput<(typeof serverFrames)[keyof typeof serverFrames]>;
type PageFrame = v.InferOutput<typeof serverFrames.page>;

/** The `json` of a `rows` frame. A list with `changed` holds the rows of those buckets only. */
export const RowsBody = v.variant("kind", [
  v.object({ kind: v.literal("list"), rows: v.array(Row), changed: v.nullable(v.array(Count)) }),
  v.object({ kind: v.literal("change"), rows: v.array(Row), removed: v.array(v.string()) }),
]);
export type RowsBody = v.InferOutput<typeof RowsBody>;

export function pageFrame(id: number, { start, blocks }: Page, caughtUp: boolean): PageFrame {
  return { kind: "page", id, start, blocks: blocks.map(({ bytes }) => bytes), caughtUp };
}

export function pageFromFrame({ start, blocks }: PageFrame): Page {
  // Each block is copied, or keeping one would keep the whole message that it came in.
  const parsed = blocks.map((bytes) => parseBlock(start.generation, copyOf(bytes)));
  const page = pageOf(start, parsed);
  // Cutting a block seals it anew, which can take a page a little past its budget.
  const heavy = parsed.length > 1 && parsed.reduce((sum, { rawBytes }) => sum + rawBytes, 0) > 2 * limits.pageRawBytes;
  if (heavy || page.end.seq - start.seq > 2 * limits.pageRecords) {
    const limit = `${formatBytes(limits.pageRawBytes)} or ${limits.pageRecords} records`;
    throw new AfterseqError("too_large", `A page is over the limit of ${limit}.`);
  }
  return page;
}

/** What a page takes out of its attach's window. Both ends count it alike. */
export function creditFor(page: Page): number {
  return bytesOf(page.blocks) + 256;
}

export function bucketOf(address: string, bucketCount: number): number {
  return checksum(address) % bucketCount;
}

/**
 * Sums rows into buckets by address, so that two ends can find where their lists differ without sending them.
 * It compares content, so it holds across restores, which a "changes since" counter would not.
 */
export function bucketSums(rows: readonly Row[], bucketCount: number): number[] {
  const sums = new Array<number>(bucketCount).fill(0);
  if (bucketCount === 0) return sums;
  for (const row of rows) {
    const bucket = bucketOf(row.address, bucketCount);
    // The cursor stands for everything that is folded from the records.
    const { address, cursor, damagedAt, moves, movingTo, canPrompt, freshness, syncedAt, pinned, error } = row;
    const outbox = row.outbox.map(({ id, state }) => [id, state]);
    const sum = checksum([
      address,
      cursor,
      damagedAt,
      moves,
      movingTo,
      canPrompt,
      freshness,
      syncedAt,
      pinned,
      outbox,
      error?.message,
    ]);
    sums[bucket] = ((sums[bucket] ?? 0) + (sum % 2 ** 52)) % 2 ** 52;
  }
  return sums;
}
