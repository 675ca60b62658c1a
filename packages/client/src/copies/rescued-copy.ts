import { type Cursor, formatCursor, type Rescue, type Row, rescuedPeer } from "#core";
import type { Chat } from "../chat.ts";
import type { Tenant } from "./budget.ts";
import { type Span, spanBytes } from "./copy.ts";
import type { CopyStore, Entry } from "./copy-store.ts";
import { RunReader } from "./run-reader.ts";
import { type Stored, storeSpans } from "./stored.ts";

/** One unbroken run that no host vouches for any more. Read-only. */
export class RescuedCopy implements Chat, Entry, Tenant {
  readonly history = this;
  readonly kept = true;
  readonly inReach = false;
  readonly fetchable = false;
  readonly updatedAt = 0;
  readonly address: string;
  readonly rescue: Rescue;
  spans: readonly Span[];
  readonly #row: Row;
  readonly #store: CopyStore;

  /** `row` is the last one that described the history that the spans are of. */
  constructor(row: Row, rescue: Omit<Rescue, "firstSeq">, spans: readonly [Span, ...Span[]], store: CopyStore) {
    const { end } = spans.at(-1) ?? spans[0];
    // The address follows from the history, so the same one is never rescued twice.
    this.address = `${rescuedPeer}/${rescue.from}@${end.seq}-${end.digest.toString(36).slice(-6)}`;
    this.rescue = { ...rescue, firstSeq: spans[0].start.seq + 1 };
    this.spans = spans;
    this.#store = store;
    this.#row = {
      ...row,
      address: this.address,
      generation: end.generation,
      lastSeq: end.seq,
      digest: end.digest,
      cursor: formatCursor(end),
      status: "idle",
      promptId: null,
      queuedCount: 0,
      requests: [],
      damagedAt: null,
      canPrompt: false,
      freshness: "stale",
      pinned: false,
      rescued: this.rescue,
      outbox: [],
      error: null,
    };
  }

  get key(): string {
    return this.address;
  }

  get bytes(): number {
    return spanBytes(this.spans);
  }

  get end(): Cursor | null {
    return this.spans.at(-1)?.end ?? null;
  }

  row(): Row {
    return this.#row;
  }

  reader(): RunReader {
    return new RunReader(this.spans, (spans) => this.#store.read(spans));
  }

  /** Only the user calls for this. */
  evict(): void {
    this.#store.release(this.spans);
    this.spans = [];
  }

  stored(): Stored<"rescued"> | null {
    return this.spans.length === 0
      ? null
      : { kind: "rescued", row: this.#row, rescue: this.rescue, spans: storeSpans(this.spans) };
  }
}

export function isRun(spans: readonly Span[]): spans is [Span, ...Span[]] {
  return spans.length > 0;
}
