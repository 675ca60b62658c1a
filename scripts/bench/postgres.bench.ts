// The PostgreSQL store against one row per event: in one server, each acknowledged only once it is synced.
// WORK is a pattern that chooses rows.

import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import pg from "pg";
import { Listeners } from "#core";
import { openJournal } from "../../dist/host.js";
import { TestPostgres } from "../../test/support/postgres.ts";
import { readAll } from "../../test/support/records.ts";
import { chunks } from "./chunks.ts";
import { figure, median, printTable, sideBySide, spread, timeMs } from "./measure.ts";

const sessions = 1000;
/** Past the point where a tail is sealed, so that sealing is paid for within the timing. */
const eventsEach = 300;
const catchUpEvents = 100_000;
const events = chunks(sessions * eventsEach, Number(process.env.SEED ?? Date.now() % 1e6));
const ids = Array.from({ length: sessions }, (_, i) => `session-${i}`);
const server = await TestPostgres.create();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => server.close().then(() => process.exit(1)));

/** Appends per second, with one in flight for each session. */
async function appendRate(each: number, append: (session: number, seq: number, event: object) => Promise<unknown>) {
  const run = async (_, session: number) => {
    for (let seq = 1; seq <= each; seq++) await append(session, seq, events[session * eventsEach + seq - 1]);
  };
  return (sessions * each * 1000) / (await timeMs(() => Promise.all(ids.map(run))));
}

/** The rival is spared all that a journal also does: its caller knows the seq, and it keeps no digest, row or fence. */
async function rowPerEvent() {
  const database = await server.database();
  const pool = new pg.Pool({ connectionString: server.url(database), max: 16 }).on("error", () => {});
  await pool.query("create table events (session text, seq bigint, at bigint, event text, primary key (session, seq))");
  await pool.query("create table heads (session text primary key, seq bigint) with (fillfactor = 45)");
  await pool.query("insert into heads select unnest($1::text[]), 0", [ids]);
  const counted = `with head as (update heads set seq = seq + 1 where session = $1 returning seq)
    insert into events select $1, seq, $2, $3 from head`;
  const text = "insert into events select * from unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[])";
  const rowOf = (id, seq, event) => [id, seq, Date.now(), JSON.stringify(event)];
  const insert = (rows) =>
    pool.query({ name: "all", text, values: [0, 1, 2, 3].map((i) => rows.map((row) => row[i])) });
  let batch: { rows: unknown[]; done: Promise<unknown> } | undefined;
  let last: Promise<unknown> = Promise.resolve();
  return {
    database,
    append: (id, seq, event) =>
      pool.query({ name: "one", text: "insert into events values ($1, $2, $3, $4)", values: rowOf(id, seq, event) }),
    /** What it takes for seqs to be gapless when several hosts append. */
    appendCounted: (id, _, event) =>
      pool.query({ name: "counted", text: counted, values: [id, Date.now(), JSON.stringify(event)] }),
    appendBatched(id, seq, event) {
      if (!batch) {
        const rows = [];
        last = last.then(async () => {
          await new Promise(setImmediate);
          batch = undefined;
          await insert(rows);
        });
        batch = { rows, done: last };
      }
      batch.rows.push(rowOf(id, seq, event));
      return batch.done;
    },
    async read(id) {
      const text = "select seq, at, event from events where session = $1 order by seq";
      const { rows } = await pool.query({ name: "read", text, values: [id], rowMode: "array" });
      return rows.map(([seq, at, event]) => ({ seq: +seq, at: +at, event: JSON.parse(event) }));
    },
    close: () => pool.end(),
  };
}

const eventsOf = (records) => records.map(({ event }) => event);
const lastSession = (each: number) => events.slice(-eventsEach).slice(0, each);
const filled = { journal: "", rows: "" };

async function journalAppends() {
  filled.journal = await server.database();
  const journal = await openJournal({ db: server.url(filled.journal) });
  const handles = await Promise.all(ids.map((id) => journal.create({ id })));
  const rate = await appendRate(eventsEach, (session, _, event) => handles[session].append([event]));
  assert.deepEqual(eventsOf(await readAll(handles.at(-1))), lastSession(eventsEach));
  await journal.close();
  return rate;
}

async function rowAppends(method: "append" | "appendCounted" | "appendBatched", each: number) {
  const table = await rowPerEvent();
  const rate = await appendRate(each, (session, seq, event) => table[method](ids[session], seq, event));
  assert.deepEqual(eventsOf(await table.read(ids.at(-1))), lastSession(each));
  await table.close();
  if (each === eventsEach) filled.rows = table.database;
  return rate;
}

/** Tables, indexes and all, per event: with the free space that a vacuum leaves for reuse, and without. */
async function bytesPerEvent(database: string) {
  const sizes = [];
  for (const vacuum of ["vacuum", "vacuum full"]) {
    await server.sql(database, "drop table if exists heads");
    await server.sql(database, vacuum);
    const [{ bytes }] = await server.sql(
      database,
      "select sum(pg_total_relation_size(relid)) bytes from pg_stat_user_tables",
    );
    sizes.push(bytes / events.length);
  }
  return sizes;
}

async function sizes() {
  await journalAppends();
  await rowAppends("appendBatched", eventsEach);
  // They are of sessions at rest, whose tails a daemon has swept.
  const sweeper = await openJournal({ db: server.url(filled.journal) });
  while ((await server.sql(filled.journal, "select from afterseq.tails limit 1")).length > 0) await sleep(200);
  assert.deepEqual(await sweeper.verify(), { sessions, records: events.length, damage: [] });
  await sweeper.close();
  return [await bytesPerEvent(filled.journal), await bytesPerEvent(filled.rows)];
}

async function catchUps() {
  const [table, history] = [await rowPerEvent(), events.slice(0, catchUpEvents)];
  const db = server.url(table.database);
  const writer = await openJournal({ db });
  const session = await writer.create({ id: "long" });
  for (let from = 0; from < history.length; from += 100) {
    const some = history.slice(from, from + 100);
    await Promise.all(
      some.flatMap((event, i) => [session.append([event]), table.appendBatched("long", from + i + 1, event)]),
    );
  }
  await writer.close();
  await server.sql(table.database, "vacuum analyze");
  const journal = await openJournal({ db });
  const rate = (read) => async () => {
    let records = [];
    // Or each would pay for the other's garbage.
    collect();
    const ms = await timeMs(async () => (records = await read()));
    assert.deepEqual([records.length, records.at(-1).event], [history.length, history.at(-1)]);
    return (history.length * 1000) / ms;
  };
  const samples = await sideBySide(
    {
      journal: rate(() => readAll(journal.handle(session.row))),
      rows: rate(() => table.read("long")),
    },
    15,
  );
  await Promise.all([journal.close(), table.close()]);
  return samples;
}

/** What docs/scaling.md reckons with. */
async function costs() {
  const database = await server.database();
  const open = () => openJournal({ db: server.url(database) });
  const [one, other] = [await open(), await open()];
  const handles = await Promise.all(ids.map((id) => one.create({ id })));
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const heard = new Listeners();
  let delivered = 0;
  const follow = async ({ row }) => {
    for await (const { records } of other.handle(row).read({ follow: true, signal: stop.signal })) {
      delivered += records.length;
      heard.emit();
    }
  };
  const until = (count) => heard.until(() => delivered >= count || undefined);
  const followers = handles.map(follow);
  const [alone, across] = [[], []];
  for (const event of events.slice(0, 300)) {
    const seen = until(delivered + 1);
    const [appendMs, seenMs] = await Promise.all([timeMs(() => handles[0].append([event])), timeMs(() => seen)]);
    alone.push(appendMs);
    across.push(seenMs);
  }
  const fanOutMs = await timeMs(async () => {
    for (const event of events.slice(0, 10)) {
      await Promise.all([until(delivered + sessions), ...handles.map((each) => each.append([event]))]);
    }
  });
  stop.abort();
  await Promise.all([...followers, other.close()]);

  const many = 50_000;
  for (let count = sessions; count < many; count += sessions) {
    await Promise.all(
      ids.map((id) => one.create({ id: `${id}-${count}`, title: "Fix the flaky build on the runner" })),
    );
  }
  await one.close();
  const cold = await open();
  const heapBytes = () => {
    collect();
    return process.memoryUsage().heapUsed;
  };
  const before = heapBytes();
  let rows = [];
  const listMs = await timeMs(async () => (rows = await cold.list()));
  const rowBytes = (heapBytes() - before) / rows.length;
  assert.equal(rows.length, many);
  await cold.close();
  const [{ bytes }] = await server.sql(database, "select pg_total_relation_size('afterseq.sessions') bytes");
  return [
    ["one append alone, ms", figure(median(alone))],
    ["from an append to a follower at another daemon, ms", figure(median(across))],
    ["appends/s, each read by a follower at another daemon before the next", figure((10 * sessions * 1000) / fanOutMs)],
    [`rows/s in a daemon's first list, of ${figure(many)}`, figure((many * 1000) / listMs)],
    ["bytes of a daemon's memory for a listed session", figure(rowBytes)],
    ["bytes of the database for an empty session", figure(bytes / many)],
  ];
}

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

const chosen = (work: string) => new RegExp(process.env.WORK ?? "").test(work);
const line = (work, ours, theirs) => [work, spread(ours), spread(theirs), `${figure(median(ours) / median(theirs))}x`];

try {
  const lines = [];
  // The slow ones make fewer, which only keeps their table smaller.
  const rivals = Object.entries({
    "an INSERT each": () => rowAppends("append", eventsEach / 4),
    "an INSERT each that also takes the next seq": () => rowAppends("appendCounted", eventsEach / 4),
    "INSERTs gathered into one": () => rowAppends("appendBatched", eventsEach),
  }).filter(([name]) => chosen(`appends; ${name}`));
  if (rivals.length > 0) {
    const { journal, ...rest } = await sideBySide({ journal: journalAppends, ...Object.fromEntries(rivals) }, 3);
    for (const name in rest) lines.push(line(`appends/s, 1,000 sessions; ${name}`, journal, rest[name]));
  }
  if (chosen("catching up")) {
    const { journal, rows } = await catchUps();
    lines.push(line("events/s catching up on 100,000, decoded", journal, rows));
  }
  if (chosen("bytes an event")) {
    const [ours, theirs] = await sizes();
    for (const [i, vacuum] of ["VACUUM", "VACUUM FULL"].entries()) {
      lines.push([
        `bytes an event, after ${vacuum}`,
        figure(ours[i]),
        figure(theirs[i]),
        `${figure(ours[i] / theirs[i])}x`,
      ]);
    }
  }
  printTable(["work", "afterseq", "one row per event", "ratio"], lines);
  if (chosen("costs")) printTable(["cost", "measured"], await costs());
} finally {
  await server.close();
}
