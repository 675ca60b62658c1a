import { type Block, type Cursor, cursorIn, type Page, PageBudget, pageOf, sameCursor, sliceBlock } from "#core";
import type { Span } from "./copy.ts";

/** Reads one unbroken run of spans. It answers only for cursors that it finds on that run, and null for any other. */
export class RunReader {
  readonly spans: readonly Span[];
  readonly #read: (spans: readonly Span[]) => Promise<Block[]>;

  constructor(spans: readonly Span[], read: (spans: readonly Span[]) => Promise<Block[]>) {
    this.spans = spans;
    this.#read = read;
  }

  get start(): Cursor | undefined {
    return this.spans[0]?.start;
  }

  get end(): Cursor | undefined {
    return this.spans.at(-1)?.end;
  }

  async cursorAt(seq: number): Promise<Cursor | null> {
    const span = this.spans.findLast(({ start }) => start.seq <= seq);
    if (!span || seq > span.end.seq) return null;
    if (seq === span.start.seq || seq === span.end.seq) return seq === span.end.seq ? span.end : span.start;
    const [block] = await this.#read([span]);
    return block ? cursorIn(block, seq) : null;
  }

  async holds(cursor: Cursor): Promise<boolean> {
    const found = await this.cursorAt(cursor.seq);
    return found !== null && sameCursor(found, cursor);
  }

  /** A page that ends at `cursor`. */
  async before(cursor: Cursor, afterSeq: number, records?: number): Promise<Page | null> {
    if (!(await this.holds(cursor))) return null;
    const wanted = this.spans.filter(({ start, end }) => start.seq < cursor.seq && end.seq > afterSeq);
    const blocks = await this.#slices(onePage(wanted.reverse(), records).reverse(), afterSeq, cursor.seq);
    return blocks[0] ? pageOf(blocks[0].start, blocks) : null;
  }

  /** A page that starts at `cursor`. Unless `stubs` is set, it stops short of a stub. */
  async after(cursor: Cursor, stubs: boolean): Promise<Page | null> {
    if (!(await this.holds(cursor))) return null;
    const wanted = onePage(this.spans.filter(({ end }) => end.seq > cursor.seq));
    const firstStub = stubs ? -1 : wanted.findIndex(({ stub }) => stub);
    const blocks = await this.#slices(
      firstStub < 0 ? wanted : wanted.slice(0, firstStub),
      cursor.seq,
      Number.POSITIVE_INFINITY,
    );
    return blocks[0] ? pageOf(cursor, blocks) : null;
  }

  async #slices(spans: readonly Span[], afterSeq: number, throughSeq: number): Promise<Block[]> {
    return (await this.#read(spans)).flatMap((block) => sliceBlock(block, afterSeq, throughSeq));
  }
}

function onePage(spans: Span[], records?: number): Span[] {
  const budget = new PageBudget(records);
  const count = spans.findIndex(
    ({ bytes, rawBytes, start, end }) => !budget.admits(bytes, rawBytes, end.seq - start.seq),
  );
  return count < 0 ? spans : spans.slice(0, count);
}
