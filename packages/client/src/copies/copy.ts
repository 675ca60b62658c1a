import { type Block, type Cursor, isStub, sameCursor, sliceBlock, stubBlock } from "#core";

/** One block of a copy: where it lies in the history, and where its bytes are. */
export interface Span {
  readonly start: Cursor;
  readonly end: Cursor;
  readonly bytes: number;
  readonly rawBytes: number;
  readonly stub: boolean;
  /** Its key in the store, once it has one. */
  slot: number | undefined;
  /** Held until it is on disk. */
  block: Block | undefined;
}

export function spanOf(block: Block): Span {
  const { start, end, rawBytes } = block;
  return { start, end, bytes: block.bytes.length, rawBytes, stub: isStub(block), slot: undefined, block };
}

export const spanBytes = (spans: readonly Span[]): number => spans.reduce((sum, { bytes }) => sum + bytes, 0);

/** Cuts a block until its parts are at most `maxBytes`. An event that is bigger than that becomes a stub. */
export function fitted(block: Block, maxBytes: number): Block[] {
  const { start, end } = block;
  if (block.bytes.length <= maxBytes || isStub(block)) return [block];
  if (end.seq - start.seq === 1) return [stubBlock(block)];
  const middle = Math.floor((start.seq + end.seq) / 2);
  return [...sliceBlock(block, start.seq, middle), ...sliceBlock(block, middle, end.seq)].flatMap((part) =>
    fitted(part, maxBytes),
  );
}

/**
 * The index of one session's blocks, oldest first, all of one history. Only the last unbroken run is shown. There are
 * older runs after a jump to the newest page, until filling backwards joins them or the bound pushes them out.
 */
export class Copy {
  #spans: Span[] = [];
  /** Where the last run begins. */
  #runIndex = 0;
  #bytes = 0;
  readonly #release: (spans: readonly Span[]) => void;

  /** `release` is given each span that leaves the copy for good. */
  constructor(release: (spans: readonly Span[]) => void) {
    this.#release = release;
  }

  get spans(): readonly Span[] {
    return this.#spans;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** The start of the last run. */
  get start(): Cursor | null {
    return this.#spans[this.#runIndex]?.start ?? null;
  }

  get end(): Cursor | null {
    return this.#spans.at(-1)?.end ?? null;
  }

  /** The end of the run before the last. */
  get gapStart(): Cursor | null {
    return this.#spans[this.#runIndex - 1]?.end ?? null;
  }

  get run(): Span[] {
    return this.#spans.slice(this.#runIndex);
  }

  /** Every unbroken run, oldest first. */
  runs(): Span[][] {
    const runs: Span[][] = [];
    this.#spans.forEach((span, index) => {
      if (this.#follows(index)) runs.at(-1)?.push(span);
      else runs.push([span]);
    });
    return runs;
  }

  /** Adds newer spans. */
  push(spans: readonly Span[]): void {
    for (const span of spans) {
      const index = this.#spans.push(span) - 1;
      if (!this.#follows(index)) this.#runIndex = index;
      this.#bytes += span.bytes;
    }
  }

  /** Adds spans that end where the last run starts. Older runs that they overlap, or meet and do not join, go. */
  prepend(spans: readonly Span[]): void {
    const start = spans[0]?.start;
    if (!start) return;
    const older = this.#spans.slice(0, this.#runIndex);
    const { gapStart } = this;
    const clashes = gapStart !== null && gapStart.seq >= start.seq && !sameCursor(gapStart, start);
    if (clashes) this.#release(older);
    this.#reset([...(clashes ? [] : older), ...spans, ...this.run]);
  }

  /** Puts `fresh` in the place of `old`, if those are still there, side by side. */
  replace(old: readonly Span[], fresh: readonly Span[]): boolean {
    const index = old[0] ? this.#spans.lastIndexOf(old[0]) : -1;
    if (index < 0 || old.some((span, i) => this.#spans[index + i] !== span)) return false;
    this.#release(old);
    this.#reset([...this.#spans.slice(0, index), ...fresh, ...this.#spans.slice(index + old.length)]);
    return true;
  }

  /** Drops the oldest spans until at most `maxBytes` are left, and says whether that cut into the last run. */
  trim(maxBytes: number): boolean {
    let count = 0;
    for (; this.#bytes > maxBytes; count++) this.#bytes -= this.#spans[count]?.bytes ?? this.#bytes;
    this.#release(this.#spans.splice(0, count));
    const cut = count > this.#runIndex;
    this.#runIndex = Math.max(0, this.#runIndex - count);
    return cut;
  }

  /** Empties the copy, and hands its runs to the caller unreleased. */
  take(): Span[][] {
    const runs = this.runs();
    this.#reset([]);
    return runs;
  }

  #reset(spans: readonly Span[]): void {
    this.#spans = [];
    this.#runIndex = this.#bytes = 0;
    this.push(spans);
  }

  #follows(index: number): boolean {
    const [before, span] = [this.#spans[index - 1], this.#spans[index]];
    return before !== undefined && span !== undefined && sameCursor(before.end, span.start);
  }
}
