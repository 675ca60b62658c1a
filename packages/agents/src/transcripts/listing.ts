import type { Host, Row } from "#core";
import type { FoundFile } from "./files.ts";

const keys = ["agentSessionId", "firstRecord"] as const;

/** Finds a host's own sessions by their metadata. One list serves a whole folder of files. */
export class Listing {
  readonly #host: Host;
  readonly #rows = new Map<string, Row[]>();
  #listedAt = 0;
  #listing: Promise<void> | undefined;

  constructor(host: Host) {
    this.#host = host;
  }

  /** The sessions that had `value` among their values for `key` when `files` were found, or later. */
  async find(key: (typeof keys)[number], value: string | undefined, files: readonly FoundFile[]): Promise<Row[]> {
    if (files.some(({ foundAt }) => foundAt >= this.#listedAt)) {
      this.#listedAt = performance.now();
      this.#listing = this.#list();
    }
    await this.#listing;
    return this.#rows.get(`${key} ${value}`) ?? [];
  }

  async #list(): Promise<void> {
    try {
      const rows = await this.#host.call("list", {});
      this.#rows.clear();
      for (const row of rows) if (row.address === row.id) this.add(row);
    } catch (error) {
      this.#listedAt = 0;
      throw error;
    }
  }

  add(row: Row): void {
    for (const key of keys) {
      for (const value of row.metadata[key]?.split(",") ?? []) {
        const others = this.#rows.get(`${key} ${value}`)?.filter(({ id }) => id !== row.id) ?? [];
        this.#rows.set(`${key} ${value}`, [...others, row]);
      }
    }
  }
}
