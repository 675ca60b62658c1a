// What a journal promises, on every store.

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { MemoryLevel } from "memory-level";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connect } from "#client";
import {
  advance,
  deliveries,
  encodeEvents,
  formatCursor,
  limits,
  parseCursor,
  RowTable,
  recordsOf,
  startOf,
  systemRuntime,
} from "#core";
import { openJournal, openJournalAt } from "#journal";
import { serve } from "#server";
import { memoryLocation } from "./support/memory-location.ts";
import { closing, notes, readAll, scratch } from "./support/scratch.ts";
import { eventsOf, firstDelivery, stores, usePostgres } from "./support/stores.ts";

const places = usePostgres();
const failing = (code: string) => expect.objectContaining({ code });
const verdict = (kind: string) => ({ kind: "verdict", verdict: { kind } });

test("a journal takes exactly one of a folder and a database", async () => {
  await expect(openJournal({})).rejects.toEqual(failing("invalid"));
  await expect(openJournal({ path: "a", db: "postgres://b" })).rejects.toEqual(failing("invalid"));
});

test("on level, a commit is hidden until it is synced, and the appends that wait share the next sync", async () => {
  const db = new MemoryLevel();
  const journal = closing(await openJournalAt(memoryLocation(db), systemRuntime));
  const session = await journal.create({ id: "a" });
  const syncs = [];
  const batch = db.batch.bind(db);
  const held = vi.spyOn(db, "batch").mockImplementation(async (writes, options) => {
    await batch(writes, options);
    await new Promise((done) => syncs.push({ sync: options.sync, done }));
  });
  let acknowledged = 0;
  const append = (note) => session.append([note]).then(() => acknowledged++);
  const seen = async () => [acknowledged, (await readAll(session)).length, (await journal.list())[0].lastSeq];
  append(notes(1)[0]);
  await expect.poll(() => syncs.length).toBe(1);
  const rest = notes(100, 2).map(append);
  expect(await seen()).toEqual([0, 0, 0]);
  syncs[0].done();
  await expect.poll(() => syncs.length).toBe(2);
  expect(await seen()).toEqual([1, 1, 1]);
  held.mockRestore();
  syncs[1].done();
  await Promise.all(rest);
  expect([await seen(), syncs.map(({ sync }) => sync)]).toEqual([
    [101, 101, 101],
    [true, true],
  ]);
});

test("on level, checkpoints between appends change nothing that is read", async () => {
  const open = async (db) => closing(await openJournalAt(memoryLocation(db), systemRuntime, { checkpointBytes: 900 }));
  const db = new MemoryLevel();
  const journal = await open(db);
  const session = await journal.create({ id: "a" });
  const cursors = [];
  for (let from = 1; from < 600; from += 5) cursors.push(await session.append(notes(5, from), { key: `k${from}` }));
  const check = async (host) => {
    const handle = host.handle(session.row);
    for (const appended of cursors) {
      const { seq, cursor } = appended;
      expect(await handle.append(notes(5, seq - 4), { key: `k${seq - 4}` })).toEqual(appended);
      expect((await readAll(handle, { after: cursor })).length).toBe(600 - seq);
      expect((await host.source.page({ address: "a", before: parseCursor(cursor) })).start.seq).toBe(0);
    }
    return [await host.list(), await readAll(handle)];
  };
  const warm = await check(journal);
  await journal.close();
  expect([await check(await open(db)), eventsOf(warm[1])]).toEqual([warm, notes(600)]);
});

test("on level, a list by prefix has the sessions that checkpoints have since added and removed", async () => {
  const location = memoryLocation();
  const journal = closing(await openJournalAt(location, systemRuntime, { checkpointBytes: 1 }));
  const listed = async () => (await journal.call("list", { prefix: "b" })).map(({ id }) => id).sort();
  const expected = [];
  for (const id of ["b2", "c", "b3", "a", "b1", "b", "d"]) {
    await journal.create({ id });
    if (id.startsWith("b")) expected.push(id);
    expect(await listed()).toEqual(expected.sort());
  }
  await (await journal.session("b2")).remove();
  await journal.create({ id: "e" });
  expect(await listed()).toEqual(["b", "b1", "b3"]);
});

test("on level, a session that is removed while another is being purged is purged all the same", async () => {
  const db = new MemoryLevel();
  const compacting = {};
  const upkeeps = [];
  const after = (delayMs, run) =>
    delayMs < 1000 ? systemRuntime.after(delayMs, run) : upkeeps.push(run) && (() => {});
  const upkeep = () => vi.waitUntil(() => upkeeps.shift(), 30_000).then((run) => run());
  const compact = async (from) => {
    compacting.held ||= from.startsWith("block/");
    if (compacting.held) await compacting.done;
  };
  const location = { ...memoryLocation(db), compact };
  const journal = closing(await openJournalAt(location, { ...systemRuntime, after }));
  const [a, b] = await Promise.all([journal.create(), journal.create({ events: notes(1) })]);
  await Promise.all(notes(700).map((note) => a.append([{ ...note, pad: "x".repeat(1000) }])));
  compacting.done = new Promise((resolve) => (compacting.end = resolve));
  const keysOf = async (prefix) => (await db.keys().all()).filter((key) => key.startsWith(prefix));
  await a.remove();
  await upkeep();
  // The first purge has read its list, and is held up.
  await vi.waitUntil(() => compacting.held, 30_000);
  await b.remove();
  await upkeep();
  await expect.poll(() => keysOf(`purge/${b.generation}`)).toHaveLength(1);
  compacting.end();
  await expect.poll(() => keysOf("block/")).toEqual([]);
});

test("on level, a journal that falls quiet or closes gives back the room that its commit log took", async () => {
  const path = scratch();
  const sizeOf = (file) => statSync(join(path, file), { throwIfNoEntry: false })?.size ?? 0;
  const folderBytes = () => readdirSync(path).reduce((sum, file) => sum + sizeOf(file), 0);
  const journal = closing(await openJournal({ path }));
  const session = await journal.create();
  const appendMegabyte = () =>
    Promise.all(notes(1000).map((note) => session.append([{ ...note, pad: "x".repeat(1000) }])));
  await appendMegabyte();
  await expect.poll(folderBytes).toBeLessThan(400_000);
  await appendMegabyte();
  await journal.close();
  expect(folderBytes()).toBeLessThan(400_000);
  expect(await readAll(closing(await openJournal({ path })).handle(session.row))).toHaveLength(2000);
});

describe.each(stores)("on %s", (store) => {
  const start = async () => {
    const place = await places.place(store);
    const journal = await place.open();
    return { place, journal, session: await journal.create({ id: "a" }) };
  };

  test("a recreated session is another generation, and fences the old one's writers", async () => {
    const { journal, session } = await start();
    await expect(journal.create({ id: "a" })).rejects.toEqual(failing("exists"));
    await session.append(notes(2));
    // One commit holds all three.
    const [, , next] = await Promise.all([session.append(notes(1)), session.remove(), journal.create({ id: "a" })]);
    expect(next.generation).not.toBe(session.generation);
    await expect(session.append(notes(1))).rejects.toEqual(failing("history_ended"));
    await expect(session.remove()).rejects.toEqual(failing("history_ended"));
    expect(await readAll(next)).toEqual([]);
    await next.remove();
    await expect(next.append(notes(1))).rejects.toEqual(failing("not_found"));
  });

  test("a chunk that is appended alone comes back as its JSON, however odd it is, and whatever is done to it next", async () => {
    const { place, journal, session } = await start();
    const server = closing(await serve({ source: journal }));
    const remote = closing(await connect(server.link)).handle(session.row);
    const chunk = (text, more = {}) => ({ type: "u", update: { content: { text }, ...more } });
    const odd = () => [
      ...["a", "", "\0", "\ufeffb", "\ud83d", "\ude00", "é😀", '"\\', "1", "x".repeat(5000)].map((text) => chunk(text)),
      ...[1, -0, Number.NaN, undefined, () => 1, new Date(0), [], null, "\ud83d\0"].map((more) => chunk("c", { more })),
      chunk("d", { toJSON: () => "other" }),
      { type: "u", update: Object.create({ content: { text: "inherited" } }) },
      { type: "u", update: { content: Object.defineProperty({}, "text", { value: "hidden" }) } },
      ...Array.from({ length: 30 }, (_, i) => chunk(`${i}`, { id: i % 7 })),
    ];
    for (const handle of [session, remote]) {
      for (const event of odd()) {
        const landed = handle.append([event]);
        event.update.content.changed = true;
        await landed;
      }
    }
    const expected = JSON.parse(JSON.stringify([...odd(), ...odd()]));
    expect(eventsOf(await readAll(session))).toStrictEqual(expected);
    await journal.close();
    const again = await place.open();
    expect(eventsOf(await readAll(again.handle(session.row)))).toStrictEqual(expected);
    expect((await again.verify()).damage).toEqual([]);
  });

  test("a chunk's key is matched by what the chunk says", async () => {
    const { session } = await start();
    const chunk = (text) => [{ type: "u", update: { content: { text } } }];
    const first = await session.append(chunk("a"), { key: "k" });
    const asText = await session.append([{ toJSON: () => chunk("a")[0] }], { key: "k" });
    expect(asText).toEqual(first);
    await expect(session.append(chunk("b"), { key: "k" })).rejects.toEqual(failing("conflict"));
  });

  test("a writer that never pauses leaves time for the rest of its process", async () => {
    const { session } = await start();
    for (const note of notes(50)) await session.append([note]);
    let turns = 0;
    const count = () => {
      turns += 1;
      next = setImmediate(count);
    };
    let next = setImmediate(count);
    for (const note of notes(50)) await session.append([note]);
    clearImmediate(next);
    expect(turns).toBeGreaterThanOrEqual(50);
  });

  test("events come back as the same JSON, loose or sealed, and the cursor is their digest", async () => {
    const { place, journal, session } = await start();
    const odd = JSON.parse(
      '[{"type":"x","text":"\\ud83d nul \\u0000"},{"type":"y","__proto__":{"a":1},"toJSON":1,"s":"\\ufeffz","n":1e300}]',
    );
    const events = [...odd, ...odd, ...notes(200)];
    await session.append(odd);
    const { cursor } = await session.append(events.slice(2));
    await session.append([{ type: "session.updated", metadata: { "\0": "\ud83d" } }]);
    await journal.close();
    const again = await (await place.open()).session("a");
    const records = (await readAll(again)).slice(0, -1);
    expect(JSON.stringify(eventsOf(records))).toBe(JSON.stringify(events));
    expect(formatCursor(records.reduce(advance, startOf(session.generation)))).toBe(cursor);
    expect(again.row.metadata).toEqual({ "\0": "\ud83d" });
  });

  test("ids that SQL or a key could trip on are kept apart, and listed by prefix", async () => {
    const { journal } = await start();
    const ids = ["NULL", `'; drop table x; --`, '{"a",b}\\', "%", "_", "a ", "é", "😀"];
    const sessions = await Promise.all(ids.map((id) => journal.create({ id })));
    await Promise.all(sessions.map((each) => each.append([{ type: "note", text: each.id }], { key: each.id })));
    for (const each of sessions) {
      expect((await each.append([{ type: "note", text: each.id }], { key: each.id })).seq).toBe(1);
      expect(eventsOf(await readAll(each))).toEqual([{ type: "note", text: each.id }]);
    }
    const listed = async (prefix) => (await journal.call("list", { prefix })).map(({ id }) => id).sort();
    expect([await listed("%"), await listed("a"), await listed("\0")]).toEqual([["%"], ["a", "a "], []]);
  });

  test("an attach gets a verdict on a cursor that is not on the history, after a reopen too", async () => {
    const { place, journal, session } = await start();
    const middle = parseCursor((await session.append(notes(3))).cursor);
    const head = parseCursor((await session.append(notes(3, 4))).cursor);
    const removed = await journal.create({ id: "b" });
    await removed.remove();
    await journal.create({ id: "b" });
    const check = async (host) => {
      expect(eventsOf(recordsOf((await firstDelivery(host, "a", middle)).page))).toEqual(notes(3, 4));
      expect(await firstDelivery(host, "a", head)).toMatchObject({ page: { blocks: [] }, caughtUp: true });
      for (const wrong of [
        { ...middle, digest: 1 },
        { ...head, digest: 1 },
        { ...head, seq: 7 },
        { ...head, seq: 0 },
      ]) {
        expect(await firstDelivery(host, "a", wrong)).toEqual(verdict("diverged"));
        await expect(host.source.page({ address: "a", before: wrong })).rejects.toEqual(failing("history_ended"));
      }
      expect(await firstDelivery(host, "a", startOf("other"))).toEqual(verdict("unknown"));
      expect(await firstDelivery(host, "none", startOf("other"))).toEqual(verdict("unknown"));
      expect(await firstDelivery(host, "b", startOf(removed.generation))).toEqual(verdict("deleted"));
    };
    await check(journal);
    await journal.close();
    await check(await place.open());
  });

  test("concurrent appends land in the order of their calls, and a refused one leaves no trace", async () => {
    const { session } = await start();
    const first = session.append(notes(1));
    const refused = [
      session.append([...notes(2), { type: 1 }]),
      session.append(notes(2), { ifCursor: session.row.cursor, key: "k" }),
      session.append(notes(2), { times: [1] }),
    ].map((each) => each.catch(({ code }) => code));
    const rest = notes(50, 2).map((event) => session.append([event]));
    expect(await Promise.all(refused)).toEqual(["invalid", "conflict", "invalid"]);
    expect((await Promise.all([first, ...rest])).map(({ seq }) => seq)).toEqual(notes(51).map((_, i) => i + 1));
    await session.append(notes(1, 52), { key: "k" });
    expect(eventsOf(await readAll(session))).toEqual(notes(52));
  });

  test("a key lands once, in one commit, in the next and after a reopen, and belongs to its generation", async () => {
    const { place, journal, session } = await start();
    const send = (to) => to.append(notes(2), { key: "k", ifCursor: to === session ? session.row.cursor : undefined });
    const [first, twin] = await Promise.all([send(session), send(session)]);
    await session.append(notes(1, 3));
    expect([twin, await send(session)]).toEqual([first, first]);
    await journal.close();
    const reopened = await place.open();
    const again = await reopened.session("a");
    expect(await send(again)).toEqual(first);
    await expect(again.append(notes(1), { key: "k" })).rejects.toEqual(failing("conflict"));
    expect(eventsOf(await readAll(again))).toEqual(notes(3));
    await again.remove();
    expect((await (await reopened.create({ id: "a" })).append(notes(5), { key: "k" })).seq).toBe(5);
  });

  test("a removal can be conditional on the head, and a creation can bring its first events", async () => {
    const { journal } = await start();
    const row = await journal.call("create", { address: "b", json: encodeEvents(notes(2)) });
    const { cursor } = await journal.handle(row).append(notes(1, 3));
    expect(eventsOf(await readAll(journal.handle(row)))).toEqual(notes(3));
    const remove = (at) =>
      journal.call("remove", { address: "b", generation: row.generation, ifCursor: parseCursor(at) });
    await expect(remove(row.cursor)).rejects.toEqual(failing("conflict"));
    await remove(cursor);
    await expect(journal.call("create", { address: "c", json: "[1]" })).rejects.toEqual(failing("invalid"));
    expect((await journal.list()).map(({ id }) => id)).toEqual(["a"]);
  });

  test("input past a limit is refused, and an event at the limit travels alone", async () => {
    const { journal, session } = await start();
    const sized = (bytes) => ({ type: "x", text: "a".repeat(bytes - '{"type":"x","text":""}'.length) });
    const deep = JSON.parse(`{"type":"x","a":${"[".repeat(limits.eventDepth)}${"]".repeat(limits.eventDepth)}}`);
    await expect(session.append([sized(limits.eventBytes + 1)])).rejects.toEqual(failing("too_large"));
    await expect(session.append([deep])).rejects.toEqual(failing("too_large"));
    for (const id of ["", "a/b", "x".repeat(201), "\n"]) {
      await expect(journal.create({ id })).rejects.toEqual(failing("invalid"));
    }
    await session.append([...notes(1), sized(limits.eventBytes), ...notes(1)]);
    const lengths = [];
    for await (const { records } of session.read()) lengths.push(records.map(({ event }) => event.text.length));
    expect(lengths).toEqual([[6], [sized(limits.eventBytes).text.length], [6]]);
  });

  test("reads from any seq agree, forward and backward, across blocks, warm and cold", async () => {
    const { place, journal, session } = await start();
    let count = 0;
    const edges = [0];
    for (const size of [1, 1, 3, 130, 1, 2, 100, 20, 1, 600, 1, 5]) {
      await session.append(notes(size, count + 1));
      count += size;
      edges.push(count);
    }
    const all = await readAll(session);
    expect(eventsOf(all)).toEqual(notes(count));
    const cursors = [startOf(session.generation)];
    for (const record of all) cursors.push(advance(cursors.at(-1), record));
    const near = [...edges, 256, 512, 259 + 512].flatMap((seq) => [seq - 1, seq, seq + 1]);
    const seqsAndTexts = (records) => records.map(({ seq, at, event }) => `${seq} ${at} ${event.text}`).join();
    const check = async (host) => {
      const { generation } = session;
      const located = cursors.map(({ seq }) => host.call("locate", { address: "a", generation, seq }));
      expect(await Promise.all(located)).toEqual(cursors);
      for (const seq of new Set(near.filter((each) => each >= 0 && each <= count))) {
        const after = await readAll(host.handle(session.row), { afterSeq: seq });
        expect(seqsAndTexts(after)).toBe(seqsAndTexts(all.slice(seq)));
        const page = await host.source.page({ address: "a", before: cursors[seq], afterSeq: seq >> 1 });
        expect(seqsAndTexts(recordsOf(page))).toBe(seqsAndTexts(all.slice(seq >> 1, seq)));
      }
      return host.snapshot("a");
    };
    const warm = await check(journal);
    await journal.close();
    expect(await check(await place.open())).toEqual(warm);
    expect(warm).toMatchObject({ firstSeq: count - 499, lastSeq: count, hasOlder: true });
  });

  test("followers get every record once while tails are sealed under them, then the verdict", async () => {
    const { journal, session } = await start();
    const seen = [[], [], []];
    const follow = async (into) => {
      for await (const { records } of session.read({ follow: true })) into.push(...eventsOf(records));
    };
    const followers = [];
    for (let from = 1; from <= 900; from += 10) {
      if (from % 300 === 1) followers.push(follow(seen[followers.length]).catch(({ code }) => code));
      await session.append(notes(10, from));
      if (from % 100 === 1) expect((await journal.verify()).damage).toEqual([]);
    }
    await expect.poll(() => seen.map(({ length }) => length)).toEqual([900, 900, 900]);
    expect(seen).toEqual([notes(900), notes(900), notes(900)]);
    await session.remove();
    expect(await Promise.all(followers)).toEqual(["history_ended", "history_ended", "history_ended"]);
  });

  test("an attach that is far behind can jump to the newest page", async () => {
    const { journal, session } = await start();
    await session.append(notes(3000).map((note) => ({ ...note, pad: "x".repeat(1000) })));
    const request = { address: "a", cursor: startOf(session.generation), follow: false, newest: true };
    const pages = [];
    for await (const { page } of deliveries(journal.source, request)) pages.push(page);
    expect(pages.map(({ start, end }) => [start.seq > 0, end.seq])).toEqual([[true, 3000]]);
  });

  test("a watch gives the list, then changes that never go backwards, and ends with the journal", async () => {
    const { journal, session } = await start();
    const [table, updates] = [new RowTable(), []];
    const writing = (async () => {
      for (const note of notes(40)) await session.append([note]);
    })();
    onTestFinished(journal.watch((update) => updates.push(update) && table.apply(update)));
    expect(updates).toEqual([]);
    await writing;
    await journal.create({ id: "b" });
    await expect
      .poll(() => [...table.rows.values()])
      .toEqual((await journal.list()).sort((a, b) => b.lastSeq - a.lastSeq));
    const seqs = updates.flatMap(({ rows }) => rows.filter(({ id }) => id === "a").map(({ lastSeq }) => lastSeq));
    expect(seqs).toEqual(seqs.toSorted((a, b) => a - b));
    await session.remove();
    await expect.poll(() => [...table.rows.keys()]).toEqual(["b"]);
    await journal.close();
    expect([updates[0].kind, updates.at(-1)]).toEqual(["list", { kind: "failed", error: failing("closed") }]);
  });

  test("a change that its watcher left behind does not reach the next one", async () => {
    const { journal, session } = await start();
    const cancel = journal.watch(() => {});
    for (const note of notes(2)) await session.append([note]);
    cancel();
    await session.append(notes(1));
    const first = await new Promise((resolve) => onTestFinished(journal.watch(resolve)));
    expect(first).toMatchObject({ kind: "list", rows: [{ lastSeq: 3 }] });
  });

  test("closing finishes the writes that were taken, and the host id lasts", async () => {
    const { place, journal, session } = await start();
    const meta = await journal.call("meta", {});
    const taken = session.append(notes(3));
    await journal.close();
    expect((await taken).seq).toBe(3);
    await expect(session.append(notes(1))).rejects.toEqual(failing("closed"));
    const reopened = await place.open();
    expect(await reopened.call("meta", {})).toEqual(meta);
    expect(await reopened.verify()).toEqual({ sessions: 1, records: 3, damage: [] });
  });

  test("a lease has one holder, fences its appends once over, and is free when its journal has closed", async () => {
    const { place, journal, session } = await start();
    const { generation } = session;
    const request = { address: "a", generation, json: encodeEvents(notes(1)) };
    const [first, second] = await Promise.all([1, 2].map(() => journal.leases.acquire("a", generation)));
    expect([second, await journal.leases.acquire("a", generation)]).toEqual([undefined, undefined]);
    expect((await first.append(request)).seq).toBe(1);
    await first.release();
    expect(first.lost.aborted).toBe(true);
    await expect(first.append(request)).rejects.toEqual(failing("conflict"));
    const next = await journal.leases.acquire("a", generation);
    await first.release();
    await expect(first.append(request)).rejects.toEqual(failing("conflict"));
    expect((await next.append(request)).seq).toBe(2);
    await journal.close();
    const reopened = await place.open();
    const last = await reopened.leases.acquire("a", generation);
    expect([first.epoch, next.epoch, last.epoch]).toEqual([1, 2, 3]);
    await reopened.handle(session.row).remove();
    expect(last.lost.aborted).toBe(true);
  });
});
