import { hasCode } from "#core";
import type { TranscriptFile } from "./identify.ts";
import { LineReader } from "./line-reader.ts";
import { Problems } from "./problems.ts";
import type { Entry, Format } from "./step.ts";

/** One file's entries, in order. Reading is split from taking so that nothing is awaited for each line. */
export class Entries {
  file: TranscriptFile;
  readonly reader: LineReader;
  readonly problems = new Problems();
  readonly #format: Format;
  #queue: Entry[] = [];
  #at: number;

  constructor(file: TranscriptFile, format: Format) {
    this.file = file;
    this.reader = new LineReader(file.path);
    this.#format = format;
    this.#at = file.startedAt;
  }

  /** The time of the next entry; until that is read, of the last one. */
  get at(): number {
    return this.#queue.at(-1)?.at ?? this.#at;
  }

  /** Undefined when it is time to `fill`. */
  take(): Entry | undefined {
    this.#at = this.at;
    return this.#queue.pop();
  }

  /** Reads on, and says whether there was anything to read. */
  async fill(): Promise<boolean> {
    const lines = await this.reader.read(this.file.size);
    if (!lines) {
      await this.reader.rest();
      return false;
    }
    const entries: Entry[] = [];
    for (const { number, objects, problem } of lines) {
      this.problems.add(number, problem);
      for (const object of objects) {
        try {
          const entry = this.#format.read(object);
          if (entry) entries.push(entry);
          this.problems.add(number, entry?.problem);
        } catch (error) {
          if (!hasCode(error, "invalid") && !(error instanceof RangeError)) throw error;
          this.problems.add(number, error instanceof RangeError ? "it is nested too deep" : error.message);
        }
      }
    }
    this.#queue = entries.reverse();
    return true;
  }
}
