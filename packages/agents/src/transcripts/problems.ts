import type { ImportResult } from "#core";

const listed = 100;

/** Counts the lines of a file that could not be read, and remembers the first of them. */
export class Problems {
  #count = 0;
  #lastLine = 0;
  readonly #first: NonNullable<ImportResult["problems"]> = [];

  add(line: number, reason: string | undefined): void {
    if (reason === undefined || line === this.#lastLine) return;
    this.#lastLine = line;
    if (++this.#count <= listed) this.#first.push({ line, reason });
  }

  report(tornLine: number | undefined): Pick<ImportResult, "skipped" | "problems"> {
    const torn = tornLine === undefined ? [] : [{ line: tornLine, reason: "it is cut short, and is taken once whole" }];
    const skipped = this.#count + torn.length;
    return skipped > 0 ? { skipped, problems: [...this.#first, ...torn] } : { skipped };
  }
}
