import * as v from "valibot";
import { AfterseqError, type Runtime } from "#core";
import type { Query } from "./database.ts";

const formatVersion = 1;
/** The start of a stored piece has its checksum and a digest, which tell it from any other. */
export const knownByBytes = 32;

// Whatever holds a user's text is bytea: jsonb refuses some valid JSON, and text refuses NUL.
const tables = `
create table afterseq.meta (format integer not null, host_id text not null);

-- A stamp names the commit that last wrote the row. Half of each page is left for the next versions of its rows.
create table afterseq.sessions (id text collate "C" primary key, stamp text not null, body bytea not null)
  with (fillfactor = 45);

-- Sealed blocks, and the small appends that wait to be sealed. They are apart so that vacuum's work follows the tails.
create table afterseq.blocks (
  generation text collate "C", last_seq bigint, bytes bytea not null, primary key (generation, last_seq));
alter table afterseq.blocks alter bytes set storage external;
create table afterseq.tails (
  generation text collate "C", last_seq bigint, at timestamptz not null default now(), bytes bytea not null,
  primary key (generation, last_seq));
create view afterseq.records as
  select generation, last_seq, false as loose, bytes from afterseq.blocks
  union all select generation, last_seq, true, bytes from afterseq.tails;

create table afterseq.receipts (
  generation text collate "C", key text collate "C", content bigint not null, seq bigint not null, digest bigint not null,
  primary key (generation, key));
create table afterseq.tombstones (generation text collate "C" primary key, verdict text not null);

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
-- An expected stamp is null for a session that must not exist. A body is null to change nothing, and empty to remove.
create function afterseq.commit(
  this text, writer text, ids text[], expected text[], bodies bytea[],
  owners integer[], generations text[], last_seqs bigint[], loose boolean[], blocks bytea[], receipts json, ends json
) returns text[] language plpgsql set enable_seqscan = off set jit = off as $$
declare
  missed text[] := '{}';
  missed_at integer[] := '{}';
  written text[] := '{}';
  item record;
begin
  -- A commit that is sent again waits here for its first try, and writes, so that it also waits for a standby.
  perform pg_advisory_xact_lock(hashtextextended(writer, 0));
  update afterseq.commits set at = now() where stamp = this returning lost into item;
  if found then return item.lost; end if;

  -- Every daemon takes its sessions in one order, so that none waits for another in a circle.
  for item in select * from unnest(ids, expected, bodies) with ordinality u(id, stamp, body, n) order by id collate "C" loop
    if item.body is null or (item.body = '' and item.stamp is null) then
      perform where item.stamp is not distinct from (select stamp from afterseq.sessions where id = item.id);
    elsif item.body = '' then
      delete from afterseq.sessions where id = item.id and stamp = item.stamp;
    elsif item.stamp is null then
      insert into afterseq.sessions values (item.id, this, item.body) on conflict do nothing;
    else
      update afterseq.sessions set stamp = this, body = item.body where id = item.id and stamp = item.stamp;
    end if;
    if not found then
      missed := missed || item.id;
      missed_at := missed_at || item.n::integer;
    elsif item.body is not null then
      written := written || item.id;
    end if;
  end loop;

  with new as (
    select * from unnest(owners, generations, last_seqs, loose, blocks) u(owner, generation, last_seq, loose, bytes)
    where owner not in (select unnest(missed_at))
  ), sealed as (insert into afterseq.blocks select generation, last_seq, bytes from new where not new.loose)
  insert into afterseq.tails (generation, last_seq, bytes) select generation, last_seq, bytes from new where new.loose;

  if receipts is not null then
    insert into afterseq.receipts
    select generation, key, content, seq, digest
    from json_to_recordset(receipts) r(owner integer, generation text, key text, content bigint, seq bigint, digest bigint)
    where owner not in (select unnest(missed_at)) on conflict do nothing;
  end if;

  -- Generations that end here, and with no verdict those that begin to arrive.
  for item in select * from json_to_recordset(ends) e(owner integer, generation text, verdict text) loop
    continue when item.owner = any(missed_at);
    delete from afterseq.tombstones where generation = item.generation;
    continue when item.verdict is null;
    insert into afterseq.tombstones values (item.generation, item.verdict);
    -- Tails first: that waits for a seal under way, whose blocks the next statement then sees.
    delete from afterseq.tails where generation = item.generation;
    delete from afterseq.blocks where generation = item.generation;
    delete from afterseq.receipts where generation = item.generation;
  end loop;

  insert into afterseq.commits (stamp, writer, changed, lost) values (this, writer, written, missed);
  return missed;
end $$;

-- Replaces blocks, known by their first bytes, with others that hold the same records. If any has gone, it does nothing.
create function afterseq.seal(
  sealing text, old_seqs bigint[], old_heads bytea[], last_seqs bigint[], blocks bytea[]
) returns void language plpgsql set enable_seqscan = off set jit = off as $$
declare
  loose integer;
  sealed integer;
begin
  delete from afterseq.tails where generation = sealing and last_seq = any(old_seqs)
    and substring(bytes for ${knownByBytes}) in (select unnest(old_heads));
  get diagnostics loose = row_count;
  delete from afterseq.blocks where generation = sealing and last_seq = old_seqs[1] and loose > 0
    and substring(bytes for ${knownByBytes}) = old_heads[1];
  get diagnostics sealed = row_count;
  if loose + sealed <> cardinality(old_seqs) then raise no_data_found; end if;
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
