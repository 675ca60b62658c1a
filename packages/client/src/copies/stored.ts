// What the mux writes to its store. docs/storage.md describes it.

import * as v from "valibot";
import { type Block, Count, Generation, hasCode, OutboxItem, parseBlock, Rescue, Row, sameCursor } from "#core";
import { numberKey } from "#store";
import type { Span } from "./copy.ts";

export const identity = { kind: "store of copies", format: 1 };

/** `unscrubbed` lists the generations whose deleted text may still be on the disk, so that a crash only delays that. */
export const Header = v.object({ unscrubbed: v.array(Generation) });

export const blockKeys = "block/";
export const blockKeysOf = (generation: string): string => `${blockKeys}${generation}/`;
export const blockKey = ({ start, slot = 0 }: Span): string => blockKeysOf(start.generation) + numberKey(slot);

const StoredSpans = v.object({
  generation: Generation,
  /** Start seq and digest, end seq and digest, bytes, raw bytes, slot, and whether it is a stub. */
  list: v.array(v.tuple([Count, Count, Count, Count, Count, Count, Count, v.boolean()])),
});
type StoredSpans = v.InferOutput<typeof StoredSpans>;

export const Stored = v.variant("kind", [
  v.object({
    kind: v.literal("peer"),
    name: v.string(),
    hostId: v.nullable(v.string()),
    heardAt: v.nullable(v.number()),
  }),
  v.object({
    kind: v.literal("session"),
    peer: v.string(),
    row: Row,
    /** The last row of the copy's own generation, if `row` is of another. */
    copyRow: v.nullable(Row),
    spans: v.nullable(StoredSpans),
    syncedAt: v.nullable(v.number()),
    pinned: v.boolean(),
    full: v.boolean(),
  }),
  v.object({ kind: v.literal("rescued"), row: Row, rescue: Rescue, spans: v.nullable(StoredSpans) }),
  v.object({ kind: v.literal("prompt"), order: Count, item: OutboxItem }),
]);
export type Stored<K = string> = Extract<v.InferOutput<typeof Stored>, { kind: K }>;

export function storeSpans(spans: readonly Span[]): StoredSpans | null {
  const generation = spans[0]?.start.generation;
  if (generation === undefined) return null;
  return {
    generation,
    list: spans.map(({ start, end, bytes, rawBytes, slot = 0, stub }) => [
      start.seq,
      start.digest,
      end.seq,
      end.digest,
      bytes,
      rawBytes,
      slot,
      stub,
    ]),
  };
}

export function loadSpans(stored: StoredSpans | null): Span[] {
  if (!stored) return [];
  const { generation, list } = stored;
  return list.map(([startSeq, startDigest, seq, digest, bytes, rawBytes, slot, stub]) => ({
    start: { generation, seq: startSeq, digest: startDigest },
    end: { generation, seq, digest },
    bytes,
    rawBytes,
    stub,
    slot,
    block: undefined,
  }));
}

export const spansOf = (stored: Stored): Span[] => ("spans" in stored ? loadSpans(stored.spans) : []);

/** The block that `span` stands for, if `value` is that block, whole. */
export function blockOf(span: Span, value: Uint8Array | "damaged" | undefined): Block | undefined {
  try {
    const block = value instanceof Uint8Array ? parseBlock(span.start.generation, value) : undefined;
    return block && sameCursor(block.start, span.start) && sameCursor(block.end, span.end) ? block : undefined;
  } catch (error) {
    if (hasCode(error, "damaged")) return undefined;
    throw error;
  }
}
