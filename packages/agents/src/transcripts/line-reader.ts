import { type FileHandle, open } from "node:fs/promises";
import { AfterseqError, formatBytes, limits } from "#core";
import { type Line, parseLine } from "./line.ts";
import { LongLine, maxLineBytes } from "./long-line.ts";

const lineFeed = 0x0a;
/** Small, so that its lines die young, and so that a batch on its way to the daemon never waits long for the event loop. */
const readBytes = 64 * 1024;
const witnessBytes = 4096;

/** Reads JSON Lines in bounded memory, and can be taken up again when the file has grown. */
export class LineReader {
  /** Just past the last line taken. */
  offset: number;
  /** The number of a last line that is not whole yet. It is left for a later read. */
  tornLine: number | undefined;
  readonly #path: string;
  #lineNumber = 1;
  /** The bytes before `offset`, to tell a file that has grown from one that was written anew. */
  #witness: Buffer = Buffer.alloc(0);
  #file: FileHandle | undefined;
  #buffer: Buffer = Buffer.alloc(0);
  /** Bytes from `offset` on that are in the buffer. They hold no line feed. */
  #held = 0;

  constructor(path: string, offset = 0) {
    this.#path = path;
    this.offset = offset;
  }

  /** The next few lines, or undefined at the end. Nothing at or past `size` is read. */
  async read(size: number): Promise<Line[] | undefined> {
    if (this.#buffer.length === 0) this.tornLine = undefined;
    while (this.offset + this.#held < size) {
      if (this.#held >= maxLineBytes) return this.#readLongLine(size);
      const searched = this.#held;
      this.#makeRoom();
      const count = await this.#readInto(this.#buffer.subarray(searched, searched + readBytes), searched, size);
      if (count === 0) break;
      this.#held += count;
      if (this.offset === 0 && searched === 0) refuseUtf16(this.#buffer.subarray(0, count));
      const last = this.#buffer.subarray(searched, this.#held).lastIndexOf(lineFeed);
      if (last >= 0) return this.#takeLines(searched + last + 1);
    }
    if (this.#held === 0) return undefined;
    const bytes = this.#buffer.subarray(0, this.#held);
    this.#held = 0;
    return this.#takeLast(parseLine(this.#lineNumber, bytes.toString()), bytes.length, bytes);
  }

  /** Whether the file still ends, at `offset`, with what was read there. */
  async isIntact(): Promise<boolean> {
    const found = Buffer.alloc(this.#witness.length);
    try {
      await this.#readInto(found, -found.length, this.offset);
    } finally {
      await this.rest();
    }
    return found.equals(this.#witness);
  }

  /** Lets go of the file and the buffer until the next read. */
  async rest(): Promise<void> {
    const file = this.#file;
    this.#file = undefined;
    this.#buffer = Buffer.alloc(0);
    this.#held = 0;
    await file?.close();
  }

  async #readInto(target: Buffer, fromOffset: number, size: number): Promise<number> {
    const position = this.offset + fromOffset;
    this.#file ??= await open(this.#path);
    return (await this.#file.read(target, 0, Math.min(target.length, size - position), position)).bytesRead;
  }

  #makeRoom(): void {
    const { length } = this.#buffer;
    if (this.#held < length) return;
    const larger = Buffer.allocUnsafe(Math.min(maxLineBytes, Math.max(readBytes, length * 8)));
    this.#buffer.copy(larger, 0, 0, this.#held);
    this.#buffer = larger;
  }

  #takeLines(end: number): Line[] {
    const buffer = this.#buffer;
    const lines: Line[] = [];
    for (let start = 0; start < end; ) {
      const stop = buffer.indexOf(lineFeed, start);
      const line = parseLine(this.#lineNumber++, buffer.toString("utf8", start, stop));
      if (line) lines.push(line);
      start = stop + 1;
    }
    this.#advance(end, buffer.subarray(0, end));
    buffer.copy(buffer, 0, end, this.#held);
    this.#held -= end;
    return lines;
  }

  /** A line with no line feed after it counts once it ends with a whole object. */
  #takeLast(line: Line | undefined, length: number, ending: Buffer): Line[] | undefined {
    if (line && line.objects.length > 0) {
      this.#advance(length, ending);
      return [line];
    }
    this.tornLine = line?.number;
    return undefined;
  }

  async #readLongLine(size: number): Promise<Line[] | undefined> {
    const long = new LongLine();
    let length = 0;
    let piece = this.#buffer.subarray(0, this.#held);
    let ended = false;
    this.#held = 0;
    for (;;) {
      long.add(piece);
      length += piece.length;
      const count: number = ended ? 0 : await this.#readInto(this.#buffer.subarray(0, readBytes), length, size);
      if (count === 0) break;
      const stop: number = this.#buffer.subarray(0, count).indexOf(lineFeed);
      ended = stop >= 0;
      piece = this.#buffer.subarray(0, ended ? stop + 1 : count);
    }
    const text = long.text();
    const number = this.#lineNumber;
    const parsed = text === undefined ? { number, objects: [], problem: tooLong } : parseLine(number, text);
    const line = parsed && { ...parsed, cut: true };
    if (!ended) return this.#takeLast(line, length, piece);
    this.#lineNumber += 1;
    this.#advance(length, piece);
    return line ? [line] : [];
  }

  #advance(length: number, ending: Buffer): void {
    const earlier = ending.length === length && length < witnessBytes ? [this.#witness] : [];
    this.#witness = Buffer.concat([...earlier, ending.subarray(-witnessBytes)]).subarray(-witnessBytes);
    this.offset += length;
  }
}

export const tooLong = `over the limit of ${formatBytes(limits.eventBytes)}`;

function refuseUtf16(start: Buffer): void {
  if (!/^(fffe|feff|7b002200|007b0022)/.test(start.toString("hex", 0, 4))) return;
  throw new AfterseqError("invalid", "Line 1 is UTF-16 text. Save the file as UTF-8, and import it again.");
}
