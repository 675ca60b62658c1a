import * as v from "valibot";
import { AfterseqError } from "#core";
import type { Home } from "../home/home.ts";
import type { Settings } from "../home/settings.ts";

/** The agents or the launchers that a home remembers, by name. */
export class Definitions<T extends { name: string }> {
  readonly #kind: string;
  readonly #settings: Settings<T[]>;

  constructor(home: Home, kind: "agent" | "launcher", schema: v.GenericSchema<unknown, T>) {
    this.#kind = kind;
    this.#settings = home.settings(`${kind}s`, v.array(schema), []);
  }

  get all(): T[] {
    return this.#settings.value;
  }

  named(name: string): T {
    const found = this.all.find((each) => each.name === name);
    if (found) return found;
    const kind = this.#kind;
    throw new AfterseqError("unsupported", `There is no ${kind} "${name}". \`afterseq ${kind} ls\` lists them.`);
  }

  /** Replaces any of that name. */
  add(definition: T): Promise<null> {
    return this.#replace(definition.name, [definition]);
  }

  async remove(name: string): Promise<null> {
    return this.#replace(this.named(name).name, []);
  }

  async #replace(name: string, by: T[]): Promise<null> {
    await this.#settings.update((all) => [...all.filter((each) => each.name !== name), ...by]);
    return null;
  }
}
