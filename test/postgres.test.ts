// What is particular to a database: several journals on it, and its failures.

import { inspect } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openMux } from "#client";
import { encodeEvents, parseCursor, RowTable, systemRuntime } from "#core";
import { JournalHost, openJournal } from "#journal";
import { serve } from "#server";
import { passesSeal } from "../packages/journal/src/pieces.ts";
import { CommitStatement } from "../packages/journal/src/postgres/commit-statement.ts";
import { Database } from "../packages/journal/src/postgres/database.ts";
import { PostgresStore } from "../packages/journal/src/postgres/postgres-store.ts";
import { Sealer } from "../packages/journal/src/postgres/sealer.ts";
import { hasPostgres, PostgresProxy } from "./support/postgres.ts";
import { closing, notes, readAll, scratch } from "./support/scratch.ts";
import { eventsOf, firstDelivery, usePostgres } from "./support/stores.ts";

/** Too big to stay in their session's row. */
const padded = (events) => events.map((event) => ({ ...event, pad: "x".repeat(1000) }));
const places = usePostgres();
const failing = (code: string) => expect.objectContaining({ code });

async function pair() {
  const place = await places.place();
  const [a, b] = await Promise.all([place.open(), place.open()]);
  const session = await a.create({ id: "s" });
  return { place, a, b, atA: session, atB: b.handle(session.row) };
}

async function proxied() {
  const place = await places.place();
  const proxy = closing(await PostgresProxy.create(places.server));
  const journal = closing(await openJournal({ db: proxy.url(place.database) }));
  return { place, proxy, journal, session: await journal.create({ id: "s" }) };
}

/** A journal whose timers never fire: it neither polls, beats nor sweeps. */
async function timeless(place) {
  const stopped = { ...systemRuntime, after: (delayMs, run) => (delayMs > 0 ? () => {} : systemRuntime.after(0, run)) };
  return closing(new JournalHost(await PostgresStore.open(place.db, stopped), "", stopped));
}

function watched(journal) {
  const table = new RowTable();
  onTestFinished(journal.watch((update) => table.apply(update)));
  return table.rows;
}

function followed(session) {
  const seen = { events: [], end: undefined };
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  (async () => {
    for await (const { records } of session.read({ follow: true, signal: stop.signal })) {
      seen.events.push(...eventsOf(records));
    }
  })().catch(({ code }) => (seen.end = code));
  return seen;
}

describe.runIf(hasPostgres)("journals that share a database", () => {
  test("start at once on an empty one, and are one host", async () => {
    const place = await places.place();
    const journals = await Promise.all([1, 2, 3, 4].map(() => place.open()));
    const hostIds = await Promise.all(journals.map(async (each) => (await each.call("meta", {})).hostId));
    expect(new Set(hostIds).size).toBe(1);
    const created = await Promise.allSettled(journals.map((each) => each.create({ id: "a" })));
    expect(created.map(({ reason }) => reason?.code).sort()).toEqual(["exists", "exists", "exists", undefined]);
  });

  test("append to the same sessions at once with no gap, each writer's events in order", async () => {
    const { a, b } = await pair();
    const rows = await Promise.all(notes(20).map(async (_, i) => (await a.create({ id: `s${i}` })).row));
    const write = async (host, row, by) => {
      for (let n = 0; n < 15; n++) await host.handle(row).append([{ type: by, n }], { key: `${by}${n}` });
    };
    await Promise.all([
      ...rows.map((row) => write(a, row, "a")),
      ...rows.toReversed().map((row) => write(b, row, "b")),
    ]);
    for (const row of rows) {
      const events = eventsOf(await readAll(b.handle(row)));
      for (const by of "ab") {
        expect(events.filter(({ type }) => type === by).map(({ n }) => n)).toEqual([...Array(15).keys()]);
      }
    }
    expect(await a.verify()).toMatchObject({ records: 600, damage: [] });
  });

  test("let one append through while another journal never pauses", async () => {
    const { atA, atB } = await pair();
    let busy = true;
    const flood = notes(8).map(async () => {
      while (busy) await atA.append(notes(1));
    });
    for (let n = 0; n < 10; n++) await atB.append([{ type: "b" }], { key: `k${n}` });
    busy = false;
    await Promise.all(flood);
    expect(eventsOf(await readAll(atA)).filter(({ type }) => type === "b")).toHaveLength(10);
  });

  test("decide keys, cursors and refusals on what is in the database, not on what they remember", async () => {
    const { a, b, atA, atB } = await pair();
    for (let n = 1; n <= 10; n++) {
      const [one, two] = await Promise.all([atA, atB].map((at) => at.append(notes(1, n), { key: `k${n}` })));
      expect([one.seq, two]).toEqual([n, one]);
    }
    const { cursor } = await atA.append(notes(1, 11));
    await atB.append(notes(1, 12), { ifCursor: cursor });
    await expect(atA.append(notes(1), { ifCursor: cursor })).rejects.toEqual(failing("conflict"));
    await atB.remove();
    const next = await a.create({ id: "s" });
    expect((await b.handle(next.row).append(notes(1))).seq).toBe(1);
    await expect(atB.append(notes(1))).rejects.toEqual(failing("history_ended"));
  });

  test("do not bring back a session that another has removed, and commit the rest", async () => {
    const { place, b, atB } = await pair();
    const unaware = await timeless(place);
    const [gone, kept] = [unaware.handle(atB.row), await unaware.create({ id: "kept" })];
    await gone.append(notes(1));
    await place.sql("delete from afterseq.tails; delete from afterseq.sessions where id = 's'");
    const outcomes = await Promise.allSettled([gone.append(padded(notes(1))), kept.append(notes(1))]);
    expect(outcomes.map(({ reason, value }) => reason?.code ?? value.seq)).toEqual(["not_found", 1]);
    expect(await place.sql("select id from afterseq.sessions")).toEqual([{ id: "kept" }]);
    expect(await place.sql("select from afterseq.tails where generation = $1", [gone.generation])).toEqual([]);
    expect(eventsOf(await readAll(b.handle(kept.row)))).toEqual(notes(1));
  });

  test("keep each writer's order when hundreds of sessions are written through both at once", async () => {
    const { a, b } = await pair();
    const sessions = await Promise.all(Array.from({ length: 600 }, () => a.create()));
    const write = (journal, by) =>
      Array.from({ length: 4 }, (_, n) =>
        sessions.map(({ row }) =>
          journal.handle(row).append([{ type: "u", by, update: { content: { text: `${n}` } } }]),
        ),
      ).flat();
    await Promise.all([...write(a, "a"), ...write(b, "b")]);
    for (const records of await Promise.all(sessions.map((session) => readAll(session)))) {
      const texts = (writer) =>
        eventsOf(records).flatMap(({ by, update }) => (by === writer ? update.content.text : []));
      expect([texts("a").join(""), texts("b").join("")]).toEqual(["0123", "0123"]);
    }
  });

  test("keep a move called off, if one of them does that just as another begins it", async () => {
    const { a, b } = await pair();
    const leg = { address: "new", generation: systemRuntime.newId(), hostId: "there", moves: 1 };
    const { send } = CommitStatement.prototype;
    const spy = vi.spyOn(CommitStatement.prototype, "send").mockImplementationOnce(async function (query) {
      await b.call("move.refuse", leg);
      return send.call(this, query);
    });
    onTestFinished(() => spy.mockRestore());
    await a.call("move.begin", leg);
    await expect(a.call("move.receive", { ...leg, blocks: [], receipts: [] })).rejects.toEqual(failing("conflict"));
    expect(await a.call("move.state", leg)).toMatchObject({ row: null, tombstone: { kind: "moved", moves: 1 } });
  });

  test.each(["with", "without"])("follow and watch each other %s notifications", async (notifications) => {
    const { place, proxy, journal, session } = await proxied();
    // LISTEN becomes a statement that does nothing.
    proxy.cutWhen = (sent) => {
      if (notifications === "without" && sent.includes("listen afterseq")) {
        sent.write("select 12345678", sent.indexOf("listen afterseq"));
      }
    };
    const reader = closing(await openJournal({ db: proxy.url(place.database) }));
    const [rows, seen] = [watched(reader), followed(reader.handle(session.row))];
    await expect.poll(() => rows.size).toBe(1);
    for (const note of notes(5)) await session.append([note]);
    await expect.poll(() => [seen.events, rows.get("s").lastSeq]).toEqual([notes(5), 5]);
    await journal.handle(session.row).remove();
    await expect.poll(() => [seen.end, rows.size]).toEqual(["history_ended", 0]);
  });

  test("share settings, whose updates are atomic", async () => {
    const { place, a, b } = await pair();
    const add = (journal) => journal.settings.update("count", (count = 0) => count + 1);
    await Promise.all([a, b, a, b, a, b].map(add));
    expect((await place.open()).settings.get("count")).toBe(6);
    const heard = b.settings.changed.until(() => b.settings.get("text"));
    await a.settings.update("text", () => "\0");
    expect(await heard).toBe("\0");
  });

  test("leave a live holder its lease, take a frozen one's, and fence it when it wakes", async () => {
    const { place, a, atA } = await pair();
    const { generation } = atA;
    const frozen = await timeless(place);
    const old = await frozen.leases.acquire("s", generation);
    const request = { address: "s", generation, json: encodeEvents(notes(1)) };
    await old.append(request);
    await place.sql("update afterseq.daemons set seen_at = now() + interval '1 hour'");
    expect(await (await place.open()).leases.acquire("s", generation)).toBeUndefined();
    await place.sql("update afterseq.daemons set seen_at = now() - interval '1 minute'");
    let taken;
    await expect.poll(async () => (taken ??= await a.leases.acquire("s", generation)), { interval: 200 }).toBeDefined();
    await expect(old.append(request)).rejects.toEqual(failing("conflict"));
    expect((await taken.append(request)).seq).toBe(2);
    await expect.poll(() => old.lost.aborted).toBe(true);
  });
});

describe.runIf(hasPostgres)("a database", () => {
  test("holds a commit back from every reader until it is done, and gathers the appends that wait", async () => {
    const place = await places.place();
    const journal = await place.open();
    const session = await journal.create({ id: "s" });
    await place.sql(`
      create function hold() returns trigger language plpgsql as $$ begin
        while not exists (select from pg_class where relname = 'gate') loop perform pg_sleep(0.01); end loop;
        return null;
      end $$;
      create trigger hold after insert on afterseq.commits execute function hold()`);
    const seen = followed(session);
    const first = session.append(notes(1));
    await expect.poll(() => place.sql("select from pg_stat_activity where wait_event = 'PgSleep'")).toHaveLength(1);
    const rest = notes(100, 2).map((note) => session.append([note]));
    expect([await readAll(session), (await journal.session("s")).row.lastSeq, seen.events]).toEqual([[], 0, []]);
    await place.sql("create table gate ()");
    await Promise.all([first, ...rest]);
    await expect.poll(() => seen.events).toEqual(notes(101));
    expect(await place.sql("select from afterseq.commits")).toHaveLength(3);
  });

  test.each(["request", "reply"])("whose connection is cut at a commit's %s takes the append once", async (when) => {
    const { proxy, session } = await proxied();
    const seen = followed(session);
    let cuts = 0;
    // Only a commit has it in quotes: a seal sends it packed.
    proxy.cutWhen = (sent) => (sent.includes('"note 1"') && cuts++ < 2 ? when : undefined);
    expect((await session.append(notes(1))).seq).toBe(1);
    await session.append(notes(1, 2));
    expect([cuts, eventsOf(await readAll(session))]).toEqual([3, notes(2)]);
    await expect.poll(() => seen.events).toEqual(notes(2));
  });

  test("that restarts makes views stale, then live, and an append waits for it", async () => {
    const journal = await (await places.place()).open();
    const session = await journal.create({ id: "s" });
    await session.append(notes(2));
    const server = closing(await serve({ source: journal }));
    const view = closing(await openMux({ path: scratch(), peers: { db: server.link } })).open("db/s");
    const shown = () => [view.getSnapshot().freshness, eventsOf(view.getSnapshot().records)];
    await expect.poll(shown).toEqual(["live", notes(2)]);
    await places.server.stop("immediate");
    await expect.poll(shown).toEqual(["stale", notes(2)]);
    await expect.poll(async () => (await journal.call("meta", {})).error?.code).toBe("storage");
    await Promise.all([session.append(notes(1, 3)), places.server.start()]);
    await expect.poll(shown).toEqual(["live", notes(3)]);
  });

  test("that fails over to a standby that is behind is caught on open links, however far it then grows", async () => {
    const { place, proxy, journal } = await proxied();
    const regrowth = { short: 0, level: 10, past: 20, far: 2000 };
    const sessions = await Promise.all(Object.keys(regrowth).map((id) => journal.create({ id })));
    await Promise.all(sessions.map((session) => session.append(notes(10))));
    const standby = closing(await places.server.standby());
    await standby.promote();
    const elsewhere = closing(await openJournal({ db: standby.url(place.database) }));
    for (const { id, row } of sessions) await elsewhere.handle(row).append(notes(regrowth[id], 101));
    await Promise.all(sessions.map((session) => session.append(notes(10, 11))));

    const server = closing(await serve({ source: journal }));
    const mux = closing(await openMux({ path: scratch(), peers: { db: server.link } }));
    const views = sessions.map(({ id }) => mux.open(`db/${id}`));
    const readers = sessions.map(followed);
    const ends = () => views.map((view) => view.getSnapshot().records.at(-1)?.event.text);
    await expect.poll(ends).toEqual(sessions.map(() => "note 20"));
    await expect.poll(() => readers.map(({ events }) => events.length)).toEqual([20, 20, 20, 20]);
    await mux.sync();

    proxy.target = standby;
    proxy.cut();
    await expect.poll(ends).toEqual(["note 10", "note 110", "note 120", "note 2100"]);
    await expect.poll(() => readers).toEqual(sessions.map(() => ({ events: notes(20), end: "history_ended" })));
    const rescued = async () =>
      (await mux.list({ rescued: true })).map(({ lastSeq, rescued }) => [lastSeq, rescued.reason]);
    await expect.poll(rescued).toEqual(sessions.map(() => [20, "diverged"]));
    expect((await sessions[1].append(notes(1))).seq).toBe(21);
    expect((await journal.verify()).damage).toEqual([]);
  });

  test("whose rows go back under open connections has its watches list again", async () => {
    const { place, a, atA } = await pair();
    const rows = watched(a);
    await place.sql("create table saved as select * from afterseq.sessions");
    await atA.append(notes(3));
    const seen = followed(atA);
    await expect.poll(() => [rows.get("s")?.lastSeq, seen.events.length]).toEqual([3, 3]);
    await place.sql(`delete from afterseq.tails; delete from afterseq.blocks; delete from afterseq.sessions;
      insert into afterseq.sessions select * from saved`);
    expect((await a.session("s")).row.lastSeq).toBe(0);
    await expect.poll(() => [rows.get("s").lastSeq, seen.end]).toEqual([0, "history_ended"]);
  });

  test("whose default is not to sync is synced all the same", async () => {
    const place = await places.place();
    await place.sql(`alter database ${place.database} set synchronous_commit = off`);
    const journal = await place.open();
    await place.sql("alter table afterseq.commits add mode text default current_setting('synchronous_commit')");
    await journal.create();
    expect(await place.sql("select mode from afterseq.commits")).toEqual([{ mode: "on" }]);
  });

  test("reports damage to a block, a head or a row, and serves the other sessions", async () => {
    const { place, a, atA } = await pair();
    const [whole] = await Promise.all(["whole", "head", "row"].map((id) => a.create({ id })));
    await whole.append(notes(3));
    // Appends of this size are sealed in their commit. Smaller ones would be blocks only some time later.
    await atA.append(notes(300));
    const { cursor } = await atA.append(notes(300, 301));
    await place.sql(`update afterseq.blocks set bytes = set_bit(bytes, 400, 1 - get_bit(bytes, 400)) where last_seq = 600;
      update afterseq.sessions set head = set_bit(head, 40, 1 - get_bit(head, 40)) where id = 'head';
      update afterseq.sessions set body = set_bit(body, 400, 1 - get_bit(body, 400)) where id = 'row'`);
    const fresh = await place.open();
    await expect(readAll(fresh.handle(atA.row))).rejects.toEqual(failing("damaged"));
    expect((await fresh.verify()).damage.map(({ address }) => address).sort()).toEqual(["head", "row", "s"]);
    expect((await firstDelivery(a, "s", parseCursor(cursor), true)).verdict).toEqual({ kind: "damaged" });
    expect(eventsOf(await readAll(whole))).toEqual(notes(3));
  });

  test.each(["sessions set tail = ?(tail)", "tails set bytes = ?(bytes)"])(
    "never serves a tail with a bad bit anywhere in it: %s",
    async (update) => {
      const place = await places.place();
      const journal = await timeless(place);
      let session = await journal.create();
      while (passesSeal(parseCursor(session.row.cursor), 5)) session = await journal.create();
      const chunk = (text) => ({ type: "u", update: { content: { text } } });
      const events = [chunk("a"), { type: "x" }, chunk("b\0"), chunk("é")];
      if (update.startsWith("tails")) events.push(...padded(notes(1)));
      for (const event of events) await session.append([event]);
      const outcomes = new Set();
      for (let offset = 0; offset < 150; offset++) {
        const flip = update.replace(/\?\((\w+)\)/, (_, column) => {
          const at = `length(${column}) * 8 - ${1 + 8 * offset + (offset % 8)}`;
          return `set_bit(${column}, ${at}, 1 - get_bit(${column}, ${at})) where length(${column}) > ${offset}`;
        });
        await place.sql(`update afterseq.${flip}`);
        const read = await readAll(session).then(eventsOf, ({ code }) => code);
        if (read !== "damaged") expect(read).toEqual(events);
        outcomes.add(read === "damaged");
        await place.sql(`update afterseq.${flip}`);
      }
      expect(outcomes).toContain(true);
      expect(eventsOf(await readAll(session))).toEqual(events);
    },
  );

  test("keeps small appends in few blocks, and nothing of a removed session but its tombstone", async () => {
    const place = await places.place();
    const count = async (table) => (await place.sql(`select from afterseq.${table}`)).length;
    for (const from of [1, 31]) {
      const journal = await place.open();
      const session = await (from === 1 ? journal.create({ id: "s" }) : journal.session("s"));
      for (const note of padded(notes(30, from))) await session.append([note], { key: note.text });
      await journal.close();
    }
    // A journal seals as it closes, but only for so long.
    const tails = async () => (await place.open()).close().then(() => count("tails"));
    await expect.poll(tails).toBe(0);
    expect(await count("blocks")).toBe(1);
    const session = await (await place.open()).session("s");
    await session.append(padded(notes(1)));
    await session.remove();
    const tables = ["tails", "blocks", "receipts", "sessions", "tombstones"];
    expect(await Promise.all(tables.map(count))).toEqual([0, 0, 0, 0, 1]);
  });

  test("is sent a session's whole row only when more than its head has changed", async () => {
    const { place, proxy, session } = await proxied();
    let rowsSent = 0;
    proxy.cutWhen = (sent) => {
      if (sent.includes('"createdAt"')) rowsSent++;
    };
    const { cursor } = await session.append([{ type: "tick" }]);
    const other = await place.open();
    expect([rowsSent, (await other.session("s")).row.cursor]).toEqual([0, cursor]);
    await session.rename("New");
    expect([rowsSent, (await other.session("s")).row.title]).toEqual([1, "New"]);
  });

  test.each([
    ["sealed by another", 0, (database) => new Sealer(database.query).sweep(0)],
    ["restored to fewer", 2, (_, place) => place.sql("delete from afterseq.tails where last_seq = 2")],
    ["restored to others", 3, (_, place) => place.sql("update afterseq.tails set bytes = 'other' where last_seq = 3")],
  ])("takes no seal of tails that were %s since they were read", async (_, left, meanwhile) => {
    const place = await places.place();
    const journal = await timeless(place);
    // No more is sealed than the test asks for, whatever the generation.
    let session = await journal.create();
    while (passesSeal(parseCursor(session.row.cursor), 3)) session = await journal.create();
    for (const note of padded(notes(3))) await session.append([note]);
    const database = closing(new Database(place.db));
    let seals = 0;
    const slow = new Sealer(async (schema, text, values) => {
      if (text.includes("afterseq.seal") && ++seals) await meanwhile(database, place);
      return database.query(schema, text, values);
    });
    await slow.sweep(0);
    const stored = await Promise.all(["tails", "blocks"].map((table) => place.sql(`select from afterseq.${table}`)));
    expect([seals, ...stored.map(({ length }) => length)]).toEqual([1, left, left === 0 ? 1 : 0]);
  });

  test("that is of a newer format or another encoding is refused", async () => {
    const place = await places.place();
    await (await place.open()).close();
    await place.sql("update afterseq.meta set format = format + 1");
    await expect(place.open()).rejects.toThrow(/format 2. Upgrade/);
    const latin = await places.server.database("encoding 'LATIN1' template template0");
    await expect(openJournal({ db: places.server.url(latin) })).rejects.toThrow(/LATIN1/);
  });

  test("keeps its password out of its name and of every error", async () => {
    const { place, proxy } = await proxied();
    const url = (password, database = place.database) => proxy.url(database, `afterseq:${password}`);
    const journal = closing(await openJournal({ db: `${url("hunter2")}?password=hunter2` }));
    expect(journal.location).toBe(proxy.url(place.database));
    const bad = [url("hunter2", "none"), url("1/hunter2"), url("1?hunter2"), url("1#hunter2"), "hunter2"];
    const errors = await Promise.all(bad.map((db) => openJournal({ db }).catch((error) => error)));
    const unreachable = url("hunter2");
    proxy.cutWhen = () => "request";
    errors.push(await openJournal({ db: unreachable }).catch((error) => error));
    expect(errors.map(({ code }) => code)).toEqual(["storage", "invalid", "invalid", "invalid", "invalid", "storage"]);
    expect(inspect(errors, { depth: 9 })).not.toContain("hunter2");
  });
});
