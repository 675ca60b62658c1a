import * as v from "valibot";
import { AfterseqError, type Runtime } from "#core";
import type { Query } from "./database.ts";

const formatVersion = 1;
/** The start of a stored piece has a checksum or a digest, which tells it from any other. */
export const knownByBytes = 32;
/**
 * Tails are indexed by this in place of their seq. Equal keys are stored once, so the index is a sixth of the size,
 * which matters because vacuum never shrinks one.
 */
export const shelfOf = (seq: string): string => `(${seq}::bigint >> 5)`;

// Whatever holds a user's text is bytea: jsonb refuses some valid JSON, and text refuses NUL.
const tables = `
create table afterseq.meta (format integer not null, host_id text not null);

-- A stamp names the commit that last wrote the row. The head is what every append changes, and the body is the rest.
-- The tail is the last few small appends. Most of each page is left for it to grow, and for the rows' next versions.
create table afterseq.sessions (
  id text collate "C" primary key, stamp text not null, head bytea not null, tail bytea, body bytea)
  with (fillfactor = 25);

-- Sealed blocks, and the small appends that wait to be sealed. They are apart so that vacuum's work follows the tails.
create table afterseq.blocks (
  generation text collate "C", last_seq bigint, bytes bytea not null, primary key (generation, last_seq));
alter table afterseq.blocks alter bytes set storage external;
create table afterseq.tails (
  generation text collate "C" not null, last_seq bigint not null, at timestamptz not null default now(),
  bytes bytea not null);
create index on afterseq.tails (generation, ${shelfOf("last_seq")});
-- Without this, a table that has no primary key refuses deletes under logical replication.
alter table afterseq.tails replica identity full;

create table afterseq.receipts (
  generation text collate "C", key text collate "C", content bigint not null, seq bigint not null, digest bigint not null,
  primary key (generation, key));
create table afterseq.tombstones (generation text collate "C" primary key, verdict text not null, moves bigint);

-- The last minutes' commits: for other daemons to follow, and for a writer that never heard the reply.
create table afterseq.commits (
  stamp text collate "C" primary key, xid xid8 not null default pg_current_xact_id(), writer text not null,
  at timestamptz not null default now(), changed text[] not null, lost text[] not null);
create index on afterseq.commits (xid);

create table afterseq.daemons (holder text primary key, seen_at timestamptz not null);
create table afterseq.settings (name text primary key, version bigint not null, value text not null);
`;

// Each write is one statement, so that a daemon that freezes holds no lock.
const functions = `
-- An expected stamp is null for a session that must not exist. A head is null to change nothing, and empty to remove.
-- A body or a kept tail is null to leave it as it is. A kept tail that ends in NUL goes in front of what is there.
-- An owner is a session's place in ids.
create function afterseq.commit(
  this text, writer text, ids text[], expected text[], heads bytea[], bodies bytea[], kept_tails bytea[],
  tail_owners integer[], tail_generations text[], tail_seqs bigint[], tails bytea[],
  block_owners integer[], block_generations text[], block_seqs bigint[], blocks bytea[], receipts json, ends json
) returns text[] language plpgsql as $$
declare
  missed text[] := '{}';
  missed_at integer[] := '{}';
  written text[];
  unwanted text[];
  item record;
begin
  -- A commit that is sent again waits here for its first try, and writes, so that it also waits for a standby.
  perform pg_advisory_xact_lock(hashtextextended(writer, 0));
  update afterseq.commits set at = now() where stamp = this returning lost into item;
  if found then return item.lost; end if;

  -- Every daemon takes its sessions in one order, so that none waits for another in a circle. An update with a join
  -- would leave that to the planner. A session that has been removed comes back here with its old stamp, and goes again.
  with taken as (
    insert into afterseq.sessions as old
    select id, coalesce(stamp, this), head, tail, body
    from unnest(ids, expected, heads, bodies, kept_tails) u(id, stamp, head, body, tail)
    where head is not null order by id collate "C"
    on conflict (id) do update
    set stamp = this, head = excluded.head, body = coalesce(excluded.body, old.body), tail = case
      when excluded.tail is null then old.tail
      when substring(excluded.tail from length(excluded.tail)) = decode('00', 'hex') then excluded.tail || old.tail
      else excluded.tail end
    where old.stamp = excluded.stamp
    returning id, stamp = this as won, head = '' as removed
  )
  select coalesce(array_agg(id) filter (where won), '{}'), array_agg(id) filter (where removed or not won)
  into written, unwanted from taken;
  if unwanted is not null then delete from afterseq.sessions where id = any(unwanted); end if;

  if cardinality(written) < cardinality(ids) then
    select coalesce(array_agg(id), '{}'), coalesce(array_agg(n), '{}') into missed, missed_at
    from unnest(ids, expected, heads) with ordinality u(id, stamp, head, n)
    where case when head is not null then id not in (select unnest(written))
      else stamp is distinct from (select stamp from afterseq.sessions where id = u.id) end;
  end if;

  if cardinality(tails) > 0 then
    insert into afterseq.tails (generation, last_seq, bytes) select generation, last_seq, bytes
    from unnest(tail_owners, tail_generations, tail_seqs, tails) u(owner, generation, last_seq, bytes)
    where owner not in (select unnest(missed_at));
  end if;
  if cardinality(blocks) > 0 then
    insert into afterseq.blocks select generation, last_seq, bytes
    from unnest(block_owners, block_generations, block_seqs, blocks) u(owner, generation, last_seq, bytes)
    where owner not in (select unnest(missed_at));
  end if;
  if receipts is not null then
    insert into afterseq.receipts
    select generation, key, content, seq, digest
    from json_to_recordset(receipts) r(owner integer, generation text, key text, content bigint, seq bigint, digest bigint)
    where owner not in (select unnest(missed_at)) on conflict do nothing;
  end if;

  -- Generations that end here, and with no verdict those that begin to arrive.
  for item in select * from json_to_recordset(ends) e(owner integer, generation text, verdict text, moves bigint) loop
    continue when item.owner = any(missed_at);
    -- Another daemon has just called this arrival off. It ends as if that had come second.
    if item.verdict is null and item.moves <= (select moves from afterseq.tombstones where generation = item.generation) then
      delete from afterseq.sessions where id = ids[item.owner];
      continue;
    end if;
    delete from afterseq.tombstones where generation = item.generation;
    continue when item.verdict is null;
    insert into afterseq.tombstones values (item.generation, item.verdict, item.moves);
    -- Tails first: that waits for a seal under way, whose blocks the next statement then sees.
    delete from afterseq.tails where generation = item.generation;
    delete from afterseq.blocks where generation = item.generation;
    delete from afterseq.receipts where generation = item.generation;
  end loop;

  insert into afterseq.commits (stamp, writer, changed, lost) values (this, writer, written, missed);
  return missed;
end $$;

-- Replaces the stored pieces from one seq to another with blocks that hold the same records. The first may be a block,
-- and the rest are tails. If their number, the first or the last is not what was read, it does nothing.
create function afterseq.seal(
  sealing text, first_seq bigint, final_seq bigint, pieces integer, known_by bytea[], last_seqs bigint[], blocks bytea[]
) returns void language plpgsql as $$
declare
  gone bytea[];
begin
  with loose as (
    delete from afterseq.tails where generation = sealing and last_seq between first_seq and final_seq
      and ${shelfOf("last_seq")} between ${shelfOf("first_seq")} and ${shelfOf("final_seq")}
    returning substring(bytes for ${knownByBytes}) as start)
  select array_agg(start) into gone from loose;
  if gone is null then return; end if;
  with sealed as (
    delete from afterseq.blocks where generation = sealing and last_seq = first_seq
    returning substring(bytes for ${knownByBytes}) as start)
  select gone || array_agg(start) into gone from sealed;
  if cardinality(gone) <> pieces or not gone @> known_by then raise no_data_found; end if;
  insert into afterseq.blocks select sealing, * from unnest(last_seqs, blocks);
exception when no_data_found or deadlock_detected then
end $$;
`;

const Server = v.object({ standby: v.boolean(), version: v.number(), encoding: v.string(), made: v.boolean() });
const Meta = v.object({ format: v.number(), host_id: v.string() });

/** Checks the server, makes the schema if it is missing, and gives the host id that all its daemons share. */
export async function prepare(query: Query, name: string, runtime: Runtime): Promise<string> {
  const unfit = (problem: string): AfterseqError => new AfterseqError("incompatible", `${name} ${problem}`);
  const [server] = await query(
    Server,
    `select pg_is_in_recovery() as standby, current_setting('server_version_num')::integer / 10000 as version,
       current_setting('server_encoding') as encoding, to_regclass('afterseq.meta') is not null as made`,
  );
  if (!server || server.standby)
    throw new AfterseqError("storage", `${name} is a standby. Give the primary's address.`);
  if (server.version < 13) throw unfit(`runs PostgreSQL ${server.version}, and afterseq needs 13 or later.`);
  if (!["UTF8", "SQL_ASCII"].includes(server.encoding)) throw unfit(`has the encoding ${server.encoding}. Use UTF8.`);
  if (!server.made) {
    // Of several daemons that start at once, one makes it and the others wait here, then find it made.
    await query(
      v.unknown(),
      `do $make$ begin
         perform pg_advisory_xact_lock(hashtextextended('afterseq', 0));
         if exists (select from pg_tables where schemaname = 'afterseq' and tablename = 'meta') then return; end if;
         if not exists (select from pg_namespace where nspname = 'afterseq') then create schema afterseq; end if;
         ${tables} ${functions}
         insert into afterseq.meta values (${formatVersion}, '${runtime.newId()}');
       end $make$`,
    );
  }
  const [meta] = await query(Meta, "select format, host_id from afterseq.meta");
  if (!meta) throw new AfterseqError("damaged", `The header of the journal at ${name} is missing.`);
  if (meta.format !== formatVersion) throw unfit(`has format ${meta.format}. Upgrade afterseq to open it.`);
  return meta.host_id;
}
