import * as v from "valibot";
import { Listeners, limits, type StoredRow } from "#core";
import { type Query, Whole } from "./database.ts";
import { type Head, readAllHeads, readHeads } from "./heads.ts";

/** How long the database lists a commit. A daemon that has not looked for half of this starts afresh. */
export const commitsKeptMs = 120_000;

const Poll = v.object({
  snapshot: v.string(),
  next_xid: Whole,
  now_ms: v.number(),
  started: v.string(),
  settings: Whole,
  ids: v.array(v.string()),
});
type Poll = v.InferOutput<typeof Poll>;

// Transactions commit out of the order of their ids. Those that the last snapshot could not see are exactly the news.
const poll = `
  select pg_current_snapshot()::text as snapshot, pg_snapshot_xmax(pg_current_snapshot())::text as next_xid,
    extract(epoch from clock_timestamp())::float8 * 1000 as now_ms, pg_postmaster_start_time()::text as started,
    (select coalesce(sum(version), 0) from afterseq.settings) as settings,
    array(select distinct unnest(changed) from (
      select writer, changed from afterseq.commits
      where xid >= pg_snapshot_xmax($1) and xid < pg_snapshot_xmax(pg_current_snapshot())
      union all select writer, changed from afterseq.commits where xid = any(array(select pg_snapshot_xip($1)))
    ) news where writer <> $2) as ids`;

/**
 * Follows the other daemons' commits, and remembers the heads that it has seen. Whatever takes a `query` here runs in
 * the writer's turn, so rows are heard of in the order of their commits.
 */
export class CommitFeed {
  readonly changes = new Listeners<ReadonlyMap<string, StoredRow | null>>();
  /** Fires when it has lost track, so that any row may have changed unheard, or gone backwards. */
  readonly lost = new Listeners();
  heads = new Map<string, Head>();
  /** Every session's head when it last had them all. */
  listed: Map<string, Head> | undefined;
  readonly #doubted = new Set<string>();
  #last: Poll | undefined;

  /** Forgets what it has seen. The next poll starts from the present. */
  restart(): void {
    this.#last = undefined;
    this.heads = new Map();
  }

  /** Has the next poll read and report these rows, whoever wrote them. */
  doubt(ids: Iterable<string>): void {
    for (const id of ids) this.#doubted.add(id);
  }

  /** Leaves out the commits of `writer`. Gives the version of the settings. */
  async poll(query: Query, writer: string): Promise<number | undefined> {
    const last = this.#last;
    const [now] = await query(Poll, poll, [last?.snapshot ?? null, writer], limits.silenceMs);
    if (!now) return undefined;
    const replaced = last && (now.started !== last.started || now.next_xid < last.next_xid);
    if (last && (replaced || Math.abs(now.now_ms - last.now_ms) > commitsKeptMs / 2)) {
      this.heads = new Map();
      this.#last = now;
      this.lost.emit();
      return now.settings;
    }
    const ids = [...new Set([...now.ids, ...this.#doubted])];
    const heads = await this.refresh(query, ids);
    this.#doubted.clear();
    this.#last = now;
    if (ids.length > 0) this.changes.emit(new Map(ids.map((id) => [id, heads.get(id)?.row ?? null])));
    return now.settings;
  }

  async refresh(query: Query, ids: readonly string[], lock = false): Promise<Map<string, Head>> {
    const heads = await readHeads(query, ids, lock);
    for (const id of ids) this.set(id, heads.get(id));
    return heads;
  }

  set(id: string, head: Head | undefined): void {
    if (head) this.heads.set(id, head);
    else this.heads.delete(id);
  }

  /** Reads every head, unless it has them. Right after a poll, they are current. */
  async list(query: Query): Promise<Map<string, Head>> {
    if (this.listed !== this.heads) this.listed = this.heads = await readAllHeads(query);
    return this.heads;
  }
}
