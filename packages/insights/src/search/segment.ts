import { type Block, concat, type SessionRecord } from "#core";
import { type Filter, filterOf } from "./filter.ts";
import { foldText } from "./fold-text.ts";
import { Passages, reaching } from "./passages.ts";

/** Where a segment begins. */
export interface SegmentStart {
  /** Its place among the chat's segments. */
  readonly index: number;
  /** It holds the records after this seq. */
  readonly afterSeq: number;
  /** A message that runs on into it began after this seq, so that is where to read from. */
  readonly leadSeq: number;
}

/** The unit of the index: a few whole blocks of one chat, and a filter of their text. */
export interface Segment extends SegmentStart, Filter {
  readonly endSeq: number;
  readonly endDigest: number;
}

const segmentRawBytes = 128 * 1024;
/** How far back a message is followed into earlier segments. */
const leadRawBytes = 1024 * 1024;
const headerBytes = 40;

export function encodeSegment({ afterSeq, leadSeq, endSeq, endDigest, triples, grams }: Segment): Uint8Array {
  const header = new DataView(new ArrayBuffer(headerBytes));
  for (const [i, field] of [afterSeq, leadSeq, endSeq, endDigest, triples.length].entries()) {
    header.setFloat64(i * 8, field);
  }
  return concat([new Uint8Array(header.buffer), triples, grams]);
}

export function decodeSegment(index: number, bytes: Uint8Array): Segment {
  const header = new DataView(bytes.buffer, bytes.byteOffset, headerBytes);
  const split = headerBytes + header.getFloat64(32);
  return {
    index,
    afterSeq: header.getFloat64(0),
    leadSeq: header.getFloat64(8),
    endSeq: header.getFloat64(16),
    endDigest: header.getFloat64(24),
    triples: bytes.subarray(headerBytes, split),
    grams: bytes.subarray(split),
  };
}

/** Cuts a chat into segments. Give it every block from `open.leadSeq` on. */
export class Segmenter {
  /** The segment that the next block goes to. The last one of a chat stays open, and is made again as it grows. */
  open: SegmentStart;
  #held: { block: Block; records: readonly SessionRecord[] }[] = [];
  #rawBytes = 0;

  constructor(open: SegmentStart) {
    this.open = open;
  }

  /** Returns the segment that the block completes, if any. */
  add(block: Block, records: readonly SessionRecord[]): Segment | undefined {
    this.#held.push({ block, records });
    if (block.end.seq > this.open.afterSeq) this.#rawBytes += block.rawBytes;
    if (this.#rawBytes < segmentRawBytes) return undefined;
    const passages = this.#passages();
    const segment = this.#segment(passages, block);
    const wanted = (passages.openSince ?? block.end.seq + 1) - 1;
    let leadBytes = 0;
    const dropped = this.#held.findLastIndex(({ block: held }) => {
      const enough = held.end.seq <= wanted || leadBytes >= leadRawBytes;
      leadBytes += held.rawBytes;
      return enough;
    });
    this.#held = this.#held.slice(dropped + 1);
    const leadSeq = Math.max(wanted, this.#held[0]?.block.start.seq ?? 0);
    this.open = { index: segment.index + 1, afterSeq: block.end.seq, leadSeq };
    this.#rawBytes = 0;
    return segment;
  }

  /** The open segment as it is now, unless it is empty. */
  rest(): Segment | undefined {
    const last = this.#held.at(-1)?.block;
    return last && last.end.seq > this.open.afterSeq ? this.#segment(this.#passages(), last) : undefined;
  }

  #passages(): Passages {
    return new Passages(this.#held.flatMap(({ records }) => records).filter(({ seq }) => seq > this.open.leadSeq));
  }

  #segment(passages: Passages, { end }: Block): Segment {
    const filter = filterOf(reaching(passages, this.open.afterSeq).map(({ text }) => foldText(text)));
    return { ...this.open, endSeq: end.seq, endDigest: end.digest, ...filter };
  }
}
