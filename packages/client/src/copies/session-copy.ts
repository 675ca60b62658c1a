import {
  type Block,
  bytesOf,
  type Cursor,
  limits,
  type Page,
  type PageRequest,
  pageOf,
  reseal,
  sameCursor,
} from "#core";
import type { Budget } from "./budget.ts";
import { Copy, fitted, type Span, spanBytes, spanOf } from "./copy.ts";
import { type CopyStore, DamagedSpan } from "./copy-store.ts";
import { RunReader } from "./run-reader.ts";

/** Live pages are a few records each. This many small blocks in a row are merged into one. */
const mergeCount = 16;

const isSmall = ({ start, end, rawBytes, stub }: Span): boolean =>
  !stub && end.seq - start.seq < limits.blockRecords / 2 && rawBytes < limits.blockRawBytes / 8;

export interface SessionCopyOwner {
  /** How big the copy may be at present. */
  maxBytes(): number;
  changed(): void;
  /** A damaged block was dropped. */
  damaged(): void;
}

/** A copy within its bound: what it takes in, what it still lacks, and what it lets go. */
export class SessionCopy extends Copy {
  pinned = false;
  /** Whether a bound has cut it, so that fetching older records would only push them out again. */
  full = false;
  readonly #store: CopyStore;
  readonly #budget: Budget;
  readonly #owner: SessionCopyOwner;

  constructor(store: CopyStore, budget: Budget, owner: SessionCopyOwner) {
    super(store.release);
    this.#store = store;
    this.#budget = budget;
    this.#owner = owner;
  }

  keepNewer({ blocks }: Page): void {
    this.push(this.#spansOf(blocks));
    this.bound();
  }

  /** What to ask the host for next, if the copy lacks anything that it has room for. */
  lacking(): Omit<PageRequest, "address"> | undefined {
    const { start, gapStart } = this;
    if (!start || (this.full && !gapStart)) return undefined;
    if (start.seq > 0) return { before: start, afterSeq: gapStart && gapStart.seq < start.seq ? gapStart.seq : 0 };
    const stub = this.pinned ? this.spans.find(({ stub }) => stub) : undefined;
    return stub && { before: stub.end, afterSeq: stub.start.seq };
  }

  /** Takes the answer to `lacking`, if it still fits where it was meant to. Equal cursors are all the proof needed. */
  keepOlder({ start, end, blocks }: Page): void {
    if (this.start && sameCursor(end, this.start)) {
      this.prepend(this.#spansOf(blocks));
    } else {
      const stubs = this.spans.filter(
        (span) => span.stub && sameCursor(span.start, start) && sameCursor(span.end, end),
      );
      this.replace(stubs, this.#spansOf(blocks, true));
    }
    this.bound();
  }

  bound(maxBytes = this.#owner.maxBytes()): void {
    if (this.trim(maxBytes)) this.full = true;
    this.#owner.changed();
  }

  reader(): RunReader {
    return new RunReader(this.run, (spans) => this.#read(spans));
  }

  /** Merges the small blocks at its end, if there are enough of them. */
  compact(): Promise<void> | undefined {
    const { run } = this;
    const small = run.slice(run.findLastIndex((span) => !isSmall(span)) + 1);
    if (!small[0] || small.length < mergeCount) return undefined;
    const { start } = small[0];
    return this.#read(small)
      .then((blocks) => {
        if (this.replace(small, this.#spansOf(reseal(pageOf(start, blocks))))) this.bound();
      })
      .catch(() => {
        // They stay as they are, and a reader that meets the same fault reports it.
      });
  }

  /** Before a pin is lifted: cuts the blocks that only a pin has room for, among those that the bound will keep. */
  async refit(): Promise<void> {
    let roomBytes = this.#budget.bounds.copyBytes;
    for (const span of this.run.reverse()) {
      if (roomBytes <= 0) return;
      const blocks = span.bytes > this.#blockBytes ? await this.#read([span]).catch(() => undefined) : undefined;
      const parts = blocks ? this.#spansOf(blocks, false) : [span];
      if (blocks) this.replace([span], parts);
      roomBytes -= spanBytes(parts);
    }
  }

  /** Half the bound, or one event could push out everything else and then be pushed out by the next. */
  get #blockBytes(): number {
    return this.#budget.bounds.copyBytes / 2;
  }

  #spansOf(blocks: readonly Block[], whole = this.pinned): Span[] {
    this.#store.took(bytesOf(blocks));
    return (whole ? blocks : blocks.flatMap((block) => fitted(block, this.#blockBytes))).map(spanOf);
  }

  async #read(spans: readonly Span[]): Promise<Block[]> {
    try {
      return await this.#store.read(spans);
    } catch (error) {
      // Only that block goes. What is around it may be all that is left of a machine.
      if (error instanceof DamagedSpan && this.replace([error.span], [])) {
        this.full = false;
        this.#owner.damaged();
      }
      throw error;
    }
  }
}

export function endsAt(copy: Copy, cursor: Cursor): boolean {
  return copy.end !== null && sameCursor(copy.end, cursor);
}
