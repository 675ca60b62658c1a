import * as v from "valibot";
import { Listeners, type SharedSettings } from "#core";
import { type Database, type Query, Whole } from "./database.ts";

const Setting = v.object({ name: v.string(), version: Whole, value: v.pipe(v.string(), v.parseJson()) });
const replace = `
  insert into afterseq.settings as old values ($1, $2, $3)
  on conflict (name) do update set version = $2, value = $3 where old.version = $2 - 1 returning name`;

export class PostgresSettings implements SharedSettings {
  readonly changed = new Listeners();
  readonly #database: Database;
  #all = new Map<string, v.InferOutput<typeof Setting>>();

  constructor(database: Database) {
    this.#database = database;
  }

  /** Grows with every update. */
  get version(): number {
    return [...this.#all.values()].reduce((sum, { version }) => sum + version, 0);
  }

  get(name: string): unknown {
    return this.#all.get(name)?.value;
  }

  async update(name: string, change: (value: unknown) => unknown): Promise<void> {
    const database = this.#database;
    for (let done = false; ; ) {
      await database.inTurn((query) => this.load(query));
      if (done) break;
      const { version = 0, value } = this.#all.get(name) ?? {};
      const before = JSON.stringify(value);
      const after = JSON.stringify(change(structuredClone(value)) ?? null);
      if (after === before) return;
      done = (await database.query(v.unknown(), replace, [name, version + 1, after])).length > 0;
    }
    database.notify();
  }

  /** In the writer's turn, so that an older read never replaces a newer. */
  async load(query: Query): Promise<void> {
    const found = await query(Setting, "select name, version, value from afterseq.settings order by name");
    if (JSON.stringify(found) === JSON.stringify([...this.#all.values()])) return;
    this.#all = new Map(found.map((setting) => [setting.name, setting]));
    this.changed.emit();
  }
}
