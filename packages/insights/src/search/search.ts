import {
  AfterseqError,
  type CallInput,
  isStub,
  type Row,
  recordsOf,
  type SearchHit,
  type SearchResult,
  type Source,
  searchLimits,
} from "#core";
import type { Chat, Index } from "../catalog.ts";
import { isUnreadable, readBlocks } from "../reading.ts";
import { gapsOf, type Sight } from "../sight.ts";
import { Passages, reaching } from "./passages.ts";
import type { Found, Query } from "./query.ts";
import type { Segment } from "./segment.ts";
import { type SegmentStore, segmentsEnd } from "./segment-store.ts";

/** Filters that are fetched together. */
const batchSegments = 256;

interface Target {
  readonly row: Row;
  readonly chat: Chat;
  readonly index: Index;
  /** Only matches that begin before this record are wanted. */
  beforeSeq: number;
}

interface SearchParts {
  readonly source: Source;
  readonly segments: SegmentStore;
  pause(): Promise<void>;
}

/** The chats to go through, newest first. After an earlier answer, its last chat and then the older ones. */
function targetsOf(sights: readonly Sight[], after: string | undefined): Target[] {
  const beforeSeq = Number.POSITIVE_INFINITY;
  const all = sights
    .flatMap(({ row, chat }) => (chat?.index ? [{ row, chat, index: chat.index, beforeSeq }] : []))
    .sort((a, b) => b.row.updatedAt - a.row.updatedAt || (a.chat.key < b.chat.key ? -1 : 1));
  if (after === undefined) return all;
  const [, time, key, seq] = /^(\d+)\.([0-9a-f]+)\.(\d+)$/.exec(after) ?? [];
  if (key === undefined) throw new AfterseqError("invalid", "`after` is not the `next` of an earlier search.");
  const last = all.filter(({ chat }) => chat.key === key).map((target) => ({ ...target, beforeSeq: Number(seq) }));
  const older = ({ row, chat }: Target): boolean =>
    chat.key !== key && (row.updatedAt < Number(time) || (row.updatedAt === Number(time) && chat.key > key));
  return [...last, ...all.filter(older)];
}

/** One search: it tests every filter, and reads the records only of the segments that pass. */
export class Search {
  readonly #parts: SearchParts;
  readonly #query: Query;
  /** Chats of which something that was wanted could not be read. */
  readonly #holed = new Set<Chat | undefined>();

  constructor(parts: SearchParts, query: Query) {
    this.#parts = parts;
    this.#query = query;
  }

  async run(sights: readonly Sight[], input: CallInput<"search">): Promise<SearchResult> {
    const { limit = searchLimits.defaultHits, after } = input;
    const hits: SearchHit[] = [];
    let place: string | null = null;
    let hasMore = false;
    for await (const { target, found } of this.#matches(targetsOf(sights, after))) {
      hasMore = hits.length === limit;
      if (hasMore) break;
      const { address, generation, title, freshness, updatedAt } = target.row;
      hits.push({ address, generation, title, freshness, ...found.match() });
      place = `${updatedAt}.${target.chat.key}.${found.seq}`;
    }
    const gaps = sights.flatMap(({ row, chat }) =>
      chat?.index
        ? gapsOf(row, chat.index.afterSeq + 1, chat.end.seq, chat.index.stubbed || this.#holed.has(chat))
        : gapsOf(row, 0, 0, false),
    );
    return { hits, hasMore, next: hasMore ? place : null, gaps };
  }

  /** Latest first within a chat, and one for a record at most. */
  async *#matches(targets: readonly Target[]): AsyncGenerator<{ target: Target; found: Found }> {
    /** A match can begin in the lead of its segment, and then waits for its turn among those of earlier segments. */
    let waiting: Found[] = [];
    for (const batch of batchesOf(targets)) {
      const segments = await this.#parts.segments.read(batch);
      for (const [i, { target, index }] of batch.entries()) {
        const segment = target.chat.index === target.index ? segments[i] : undefined;
        if (!segment) this.#holed.add(target.chat);
        else if (segment.leadSeq < target.beforeSeq && this.#query.mayMatch(segment)) {
          waiting = [...waiting, ...(await this.#scan(target, segment))].sort((a, b) => b.seq - a.seq);
        }
        if (waiting.length === 0) continue;
        const floor = segment && index > target.index.firstSegment ? segment.afterSeq : 0;
        for (const found of waiting) {
          if (found.seq <= floor || found.seq >= target.beforeSeq) continue;
          target.beforeSeq = found.seq;
          yield { target, found };
        }
        waiting = waiting.filter(({ seq }) => seq <= floor);
      }
    }
  }

  async #scan({ row, chat, index }: Target, segment: Segment): Promise<Found[]> {
    await this.#parts.pause();
    const afterSeq = Math.max(segment.leadSeq, index.afterSeq);
    const end = { generation: row.generation, seq: segment.endSeq, digest: segment.endDigest };
    try {
      const blocks = await readBlocks(this.#parts.source, row.address, { afterSeq, end });
      if (blocks.some(isStub)) this.#holed.add(chat);
      const passages = new Passages(recordsOf({ blocks }).filter(({ seq }) => seq > afterSeq));
      return reaching(passages, segment.afterSeq).flatMap((passage) => this.#query.find(passage) ?? []);
    } catch (error) {
      if (!isUnreadable(error)) throw error;
      this.#holed.add(chat);
      return [];
    }
  }
}

function* batchesOf(targets: readonly Target[]): Generator<{ target: Target; chat: Chat; index: number }[]> {
  let batch: { target: Target; chat: Chat; index: number }[] = [];
  for (const target of targets) {
    const { chat } = target;
    for (let index = segmentsEnd(chat, target.index) - 1; index >= target.index.firstSegment; index--) {
      if (batch.push({ target, chat, index }) < batchSegments) continue;
      yield batch;
      batch = [];
    }
  }
  yield batch;
}
