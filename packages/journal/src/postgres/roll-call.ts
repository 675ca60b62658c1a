import * as v from "valibot";
import { limits, type Runtime } from "#core";
import type { Query } from "./database.ts";

const Daemon = v.object({ holder: v.string(), recent: v.boolean() });
// By the database's clock, and not counting the time that it was down.
const roll = `
  select holder, greatest(seen_at, pg_postmaster_start_time()) > now() - interval '${limits.silenceMs} ms' as recent
  from afterseq.daemons`;
const beat = `
  with beat as (insert into afterseq.daemons values ($1, now()) on conflict (holder) do update set seen_at = now())
  ${roll}`;

/** Which daemons of the database are alive: those that have written their name within `limits.silenceMs`. */
export class RollCall {
  readonly holder: string;
  readonly #query: Query;
  readonly #runtime: Runtime;
  #others: string[] = [];
  #graceUntil = 0;

  constructor(query: Query, runtime: Runtime) {
    this.holder = runtime.newId();
    this.#query = query;
    this.#runtime = runtime;
  }

  get alone(): boolean {
    return this.#others.length === 0;
  }

  /** Whether this is the daemon to do the database's chores. Two that both think so only repeat some work. */
  get first(): boolean {
    return this.#others.every((other) => this.holder < other);
  }

  async beat(): Promise<void> {
    this.#others = this.#alive(await this.#query(Daemon, beat, [this.holder]));
  }

  /** An outage that kept this daemon from the database may have kept the others too. They get time to come back. */
  reconnected(): void {
    this.#graceUntil = this.#runtime.now() + limits.silenceMs;
  }

  async isAlive(holder: string): Promise<boolean> {
    return this.#others.includes(holder) || this.#alive(await this.#query(Daemon, roll)).includes(holder);
  }

  /** Frees this daemon's leases at once. */
  async leave(): Promise<void> {
    await this.#query(v.unknown(), "delete from afterseq.daemons where holder = $1", [this.holder]);
  }

  #alive(daemons: v.InferOutput<typeof Daemon>[]): string[] {
    const grace = this.#runtime.now() < this.#graceUntil;
    return daemons.flatMap(({ holder, recent }) => (holder !== this.holder && (recent || grace) ? [holder] : []));
  }
}
