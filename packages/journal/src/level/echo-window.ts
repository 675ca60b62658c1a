import type { Echo } from "./commit-entry.ts";

/** A disk loses a sector at a time. */
const droppedBytes = 4096;

/** The commits that could be lost together with the latest, so that the next one can name their sessions. */
export class EchoWindow {
  readonly #commits: { number: number; bytes: number; ids: ReadonlySet<string> }[] = [];
  #bytes = 0;

  add(number: number, bytes: number, ids: ReadonlySet<string>): void {
    const earlier = this.#commits;
    for (let oldest = earlier[0]; oldest && this.#bytes - oldest.bytes >= droppedBytes; oldest = earlier[0]) {
      earlier.shift();
      this.#bytes -= oldest.bytes;
    }
    earlier.push({ number, bytes, ids });
    this.#bytes += bytes;
  }

  /** The echo for commit `number`, which touches `ids`. */
  echo(number: number, ids: ReadonlySet<string>): Echo {
    const touched = new Map<string, number>();
    for (const commit of this.#commits) for (const id of commit.ids) if (!ids.has(id)) touched.set(id, commit.number);
    return { since: this.#commits[0]?.number ?? number, touched: [...touched] };
  }
}
