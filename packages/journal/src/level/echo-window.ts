import type { Echo } from "./commit-entry.ts";

/** A disk loses a sector at a time. */
const droppedBytes = 4096;

/** The commits that could be lost together with the latest, so that the next one can name their sessions. */
export class EchoWindow {
  readonly #commits: { number: number; bytes: number; ids: ReadonlySet<string> }[] = [];
  readonly #lastCommit = new Map<string, number>();
  #bytes = 0;

  add(number: number, bytes: number, ids: ReadonlySet<string>): void {
    const earlier = this.#commits;
    for (let oldest = earlier[0]; oldest && this.#bytes - oldest.bytes >= droppedBytes; oldest = earlier[0]) {
      earlier.shift();
      this.#bytes -= oldest.bytes;
      for (const id of oldest.ids) if (this.#lastCommit.get(id) === oldest.number) this.#lastCommit.delete(id);
    }
    earlier.push({ number, bytes, ids });
    this.#bytes += bytes;
    for (const id of ids) this.#lastCommit.set(id, number);
  }

  /** The echo for commit `number`, which touches `ids`. */
  echo(number: number, ids: ReadonlySet<string>): Echo {
    const touched: Echo["touched"] = [];
    for (const entry of this.#lastCommit) if (!ids.has(entry[0])) touched.push(entry);
    return { since: this.#commits[0]?.number ?? number, touched };
  }
}
