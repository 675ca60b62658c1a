import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import type * as v from "valibot";
import { AfterseqError, messageOf, parse } from "#core";
import { hasErrno } from "./errno.ts";

/** A JSON file in the home. It is checked when read, and a crash leaves it wholly old or wholly new. */
export class Settings<T> {
  readonly #path: string;
  readonly #schema: v.GenericSchema<unknown, T>;
  #value: T;
  #writing: Promise<unknown> = Promise.resolve();

  /** `initial` stands in while there is no file. */
  constructor(path: string, schema: v.GenericSchema<unknown, T>, initial: T) {
    this.#path = path;
    this.#schema = schema;
    try {
      this.#value = parse(schema, JSON.parse(new TextDecoder().decode(readFileSync(path))), "setting");
    } catch (cause) {
      // The parser's own message quotes the text around the fault, and these files hold secrets.
      const fault = cause instanceof SyntaxError ? "it is not JSON" : messageOf(cause);
      if (!hasErrno(cause, "ENOENT")) {
        throw new AfterseqError("damaged", `Cannot read ${path}: ${fault}. Mend it or remove it.`, { cause });
      }
      this.#value = initial;
    }
  }

  /** What is on disk. */
  get value(): T {
    return this.#value;
  }

  /** Changes run one at a time, each on the result of the last. Resolves once this one is synced. */
  update(change: (value: T) => T): Promise<T> {
    const writing = this.#writing.then(async () => {
      const value = parse(this.#schema, change(this.#value), "setting");
      await this.#write(value).catch((cause) => {
        throw new AfterseqError("storage", `Cannot write ${this.#path}: ${messageOf(cause)}`, { cause });
      });
      this.#value = value;
      return value;
    });
    this.#writing = writing.catch(() => {});
    return writing;
  }

  async #write(value: T): Promise<void> {
    // Loaded here, since commands only read.
    const { open, rename, writeFile } = await import("node:fs/promises");
    const draft = `${this.#path}.new`;
    await writeFile(draft, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
    await rename(draft, this.#path);
    const folder = await open(dirname(this.#path));
    await folder.sync().finally(() => folder.close());
  }
}
