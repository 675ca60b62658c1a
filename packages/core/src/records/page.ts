import { AfterseqError } from "../error.ts";
import { limits } from "../limits.ts";
import { type Block, decodeBlock, sealBlocks } from "./block.ts";
import { type Cursor, sameCursor } from "./cursor.ts";
import type { SessionRecord } from "./event.ts";

/** An unbroken run of one history. Pages join only where their cursors are equal. */
export interface Page {
  readonly start: Cursor;
  readonly end: Cursor;
  readonly blocks: readonly Block[];
}

/** Refuses blocks that do not follow `start` and one another. */
export function pageOf(start: Cursor, blocks: readonly Block[]): Page {
  let end = start;
  for (const block of blocks) {
    if (!sameCursor(block.start, end)) throw new AfterseqError("damaged", `The records after ${end.seq} are missing.`);
    end = block.end;
  }
  return { start, end, blocks };
}

export function recordsOf({ blocks }: Pick<Page, "blocks">): SessionRecord[] {
  const records: SessionRecord[] = [];
  for (const block of blocks) decodeBlock(block, records);
  return records;
}

export function bytesOf(blocks: readonly Block[]): number {
  return blocks.reduce((sum, block) => sum + block.bytes.length, 0);
}

/** Counts what goes into one page. */
export class PageBudget {
  #bytes = 0;
  #rawBytes = 0;
  #records: number;

  /** With `records`, the page ends as soon as it holds that many. */
  constructor(records: number = limits.pageRecords) {
    this.#records = Math.min(records, limits.pageRecords);
  }

  /** Whether one more block fits. The first always does, so that a big event travels alone. */
  admits(bytes: number, rawBytes: number, records: number): boolean {
    const first = this.#bytes === 0;
    const wanted = this.#records > 0;
    this.#bytes += bytes;
    this.#rawBytes += rawBytes;
    this.#records -= records;
    return first || (wanted && this.#bytes <= limits.pageBytes && this.#rawBytes <= limits.pageRawBytes);
  }
}

/** The last `count` records up to `end`, or as many as `older` can give. It gives null when it has no more. */
export async function readWindow(
  end: Cursor,
  count: number,
  older: (before: Cursor, records: number) => Promise<Page | null>,
): Promise<Page> {
  let start = end;
  let blocks: Block[] = [];
  let rawBytes = 0;
  while (start.seq > 0 && end.seq - start.seq < count && rawBytes < limits.eventBytes) {
    const page = await older(start, count - (end.seq - start.seq));
    if (!page || page.blocks.length === 0) break;
    start = page.start;
    blocks = [...page.blocks, ...blocks];
    for (const block of page.blocks) rawBytes += block.rawBytes;
  }
  return pageOf(start, blocks);
}

/** The same records, compressed into as few blocks as the limits allow. */
export function reseal(page: Page): Block[] {
  return sealBlocks(page.start, recordsOf(page), page.end);
}
