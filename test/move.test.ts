import { randomBytes } from "node:crypto";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connect, openMux } from "#client";
import { encodeEvents, Host, parseCursor, wrapSource } from "#core";
import { moveSession } from "#journal";
import { serve } from "#server";
import { LevelJournalStore } from "../packages/journal/src/level/level-journal-store.ts";
import { PostgresStore } from "../packages/journal/src/postgres/postgres-store.ts";
import { closing, notes, readAll, scratch } from "./support/scratch.ts";
import { eventsOf, firstDelivery, stores, usePostgres } from "./support/stores.ts";

const places = usePostgres();
const storeOf = { level: LevelJournalStore, postgres: PostgresStore };
const failing = (code: string) => expect.objectContaining({ code });
const hostIdOf = async (host) => (await host.call("meta", {})).hostId;
const ids = async (host) => (await host.list()).map(({ id }) => id);

/** Hosts on which a move stops at its `stopAt`th change: an odd one before the call, an even one before its reply. */
function interrupted(hosts, stopAt: number | string) {
  let count = 0;
  const stop = (name, side) => {
    if (name === "move.state" || name === "move.read" || name === "row") return;
    if (++count === stopAt || `${side} ${name}` === stopAt) throw new Error("stopped");
  };
  return hosts.map(({ source }) => {
    const call = async (name, input) => {
      stop(name, "before");
      const output = await source.call(name, input);
      stop(name, "after");
      return output;
    };
    return new Host(wrapSource(source, { call }));
  });
}

async function stopped(from, to, at: string, options = {}) {
  const [source, target] = interrupted([from, to], at);
  await expect(moveSession({ from: source, address: "a", to: target, ...options })).rejects.toThrow("stopped");
}

/** Loose and sealed records, more than a page of them, under keys. */
async function filled(journal, id = "a") {
  const session = await journal.create({ id, title: "Moving", metadata: { a: "b" } });
  const first = await session.append(notes(2), { key: "first" });
  await session.append(notes(3).map((note) => ({ ...note, pad: randomBytes(100_000).toString("base64") })));
  await session.append(notes(1, 3), { key: "last" });
  return { session, first, records: await readAll(session) };
}

const pairs = stores.flatMap((from) => stores.map((to) => [from, to]));

describe.each(pairs)("from %s to %s", (fromStore, toStore) => {
  const start = async () => {
    const [here, there] = [await places.place(fromStore), await places.place(toStore)];
    return { here, there, from: await here.open(), to: await there.open() };
  };

  test("a session goes there and back, twice, with its cursors and keys", async () => {
    const { here, there, from, to } = await start();
    const { session, first } = await filled(from);
    await Promise.all(notes(1100).map(({ text }) => session.append([{ type: "keyed" }], { key: text })));
    let [holder, other] = [from, to];
    for (let moves = 1; moves <= 4; moves++) {
      const [before, records] = [await holder.session("a"), await readAll(holder.handle(session.row))];
      const row = await moveSession({ from: holder, address: "a", to: other });
      expect(row).toEqual({ ...before.row, moves });
      const moved = other.handle(row);
      expect(await readAll(moved, { after: first.cursor })).toEqual(records.slice(2));
      expect(await moved.append(notes(2), { key: "first" })).toEqual(first);
      await Promise.all(notes(1100).map(({ text }) => moved.append([{ type: "keyed" }], { key: text })));
      expect((await moved.append(notes(1, moves))).seq).toBe(records.length + 1);
      expect(await ids(holder)).toEqual([]);
      const { verdict } = await firstDelivery(holder, "a", parseCursor(first.cursor));
      expect(verdict).toMatchObject({ kind: "moved", hostId: await hostIdOf(other) });
      [holder, other] = [other, holder];
    }
    await Promise.all([from.close(), to.close()]);
    const back = await here.open();
    expect(await back.verify()).toEqual({ sessions: 1, records: 1110, damage: [] });
    expect((await back.call("move.state", { address: "a", generation: session.generation })).tombstone).toBeNull();
    expect(await (await there.open()).verify()).toEqual({ sessions: 0, records: 0, damage: [] });
  });

  test("a move that stops at any step, with both hosts restarted, is finished by repeating it", async () => {
    let { here, there, from, to } = await start();
    // Freeze, begin, receive twice, arrive and finish, each before its call and before its reply.
    const cases = [];
    for (let stopAt = 1; stopAt <= 12; stopAt++) {
      const address = `s${stopAt}`;
      const { session, first, records } = await filled(from, address);
      const [source, target] = interrupted([from, to], stopAt);
      await expect(moveSession({ from: source, address, to: target })).rejects.toThrow("stopped");
      cases.push({ stopAt, address, row: session.row, first, records });
    }
    await Promise.all([from.close(), to.close()]);
    [from, to] = [await here.open(), await there.open()];
    for (const { stopAt, address, row, first, records } of cases) {
      const listed = (await to.list()).filter(({ id }) => id === address).map(({ lastSeq }) => lastSeq);
      expect(listed).toEqual(stopAt >= 10 ? [records.length] : []);
      if (stopAt > 1) await expect(from.handle(row).append(notes(1))).rejects.toThrow(/is moving|no session/);
      if (stopAt < 10) {
        await expect(to.handle(row).append(notes(1))).rejects.toEqual(failing("not_found"));
        expect((await firstDelivery(to, address, parseCursor(first.cursor))).kind).toBe("verdict");
      }
      const moved = to.handle(await moveSession({ from, address, to }));
      expect(await readAll(moved)).toEqual(records);
      expect(await moved.append(notes(2), { key: "first" })).toEqual(first);
    }
    expect([await ids(from), (await to.verify()).damage]).toEqual([[], []]);
  });
});

describe.each(stores)("between hosts on %s", (store) => {
  const open = async () => (await places.place(store)).open();
  const start = async () => {
    const [from, to] = [await open(), await open()];
    const session = await from.create({ id: "a" });
    await session.append(notes(3));
    return { from, to, session, move: (options = {}) => moveSession({ from, address: "a", to, ...options }) };
  };

  test("a move that cannot work leaves the session as it was", async () => {
    const { from, to, session, move } = await start();
    await to.create({ id: "a" });
    await expect(move()).rejects.toEqual(failing("exists"));
    await expect(move({ to: from })).rejects.toThrow("there already");
    await expect(move({ address: "none" })).rejects.toEqual(failing("not_found"));
    expect((await session.append(notes(1))).seq).toBe(4);

    const chat = await from.create({ id: "chat", agent: "coder" });
    const lease = await from.leases.acquire("chat", chat.generation);
    const write = (event) =>
      lease.append({ address: "chat", generation: chat.generation, json: encodeEvents([event]) });
    await write({ type: "prompt.submitted", promptId: "p", content: [{ type: "text", text: "hi" }] });
    await expect(move({ address: "chat" })).rejects.toThrow("in a turn");
    await write({ type: "prompt.completed", promptId: "p", reason: "end_turn" });
    expect(await move({ address: "chat" })).toMatchObject({ agent: "coder", canPrompt: true });
    expect(lease.lost.aborted).toBe(true);
    expect(await to.leases.acquire("chat", chat.generation)).toBeDefined();
  });

  test("a move can be called off until it has arrived, and then never arrives", async () => {
    const { from, to, session, move } = await start();
    await stopped(from, to, "before move.arrive");
    await expect(to.create({ id: "a" })).rejects.toThrow("is moving here");
    await expect(move({ to: await open() })).rejects.toThrow("another host");
    const { row } = await from.call("move.state", { address: "a" });
    const late = { address: "a", generation: row.generation, hostId: await hostIdOf(from), moves: 1 };
    await move({ cancel: true });
    await expect(to.call("move.arrive", { ...late, row })).rejects.toEqual(failing("conflict"));
    await expect(to.call("move.begin", late)).rejects.toEqual(failing("conflict"));
    await session.append(notes(1, 4));

    await stopped(from, to, "after move.freeze");
    const squatter = await to.create({ id: "a" });
    await squatter.append(notes(1));
    await stopped(from, to, "before move.thaw", { cancel: true });
    expect(eventsOf(await readAll(squatter))).toEqual(notes(1));
    await squatter.remove();
    await stopped(from, to, "before move.finish");
    await expect(move({ cancel: true })).rejects.toThrow("has arrived");
    await expect(move({ from: to, to: from })).rejects.toThrow("not finished");
    expect(eventsOf(await readAll(to.handle(await move())))).toEqual(notes(4));
  });

  test("a move that is called off just as it begins does not begin", async () => {
    const { to, session } = await start();
    const leg = { address: "a", generation: session.generation, hostId: "there", moves: 1 };
    const { commit } = storeOf[store].prototype;
    let begun;
    const spy = vi.spyOn(storeOf[store].prototype, "commit").mockImplementationOnce(async function (...args) {
      begun = to.call("move.begin", leg).catch(({ code }) => code);
      await to.call("move.state", leg);
      return commit.apply(this, args);
    });
    onTestFinished(() => spy.mockRestore());
    await to.call("move.refuse", leg);
    expect(await begun).toBe("conflict");
  });

  test("finishing late keeps what was written since, and does not bring back what was deleted", async () => {
    const { from, to, session, move } = await start();
    await stopped(from, to, "before move.finish");
    await to.handle(session.row).append(notes(1, 4));
    expect((await move()).lastSeq).toBe(4);
    await stopped(to, from, "before move.finish");
    await session.remove();
    await expect(move({ from: to, to: from })).rejects.toEqual(failing("not_found"));
    expect([await ids(from), await ids(to)]).toEqual([[], []]);
  });

  test("records that were altered on the way are refused", async () => {
    const { from, to, move } = await start();
    const other = await from.create({ id: "b" });
    await other.append(notes(3));
    const swapped = wrapSource(from.source, {
      call: (name, input) =>
        from.source.call(
          name,
          name === "move.read" ? { ...input, address: "b", cursor: parseCursor(other.row.cursor) } : input,
        ),
    });
    await expect(move({ from: new Host(swapped) })).rejects.toEqual(failing("damaged"));
    expect([await ids(to), (await move()).lastSeq]).toEqual([[], 3]);
  });

  test("an open view follows over links, with no record fetched again", async () => {
    const { from, to, session } = await start();
    const asked = [];
    const counting = wrapSource(to.source, {
      attach: (request, wake) => asked.push(request.cursor.seq) && to.source.attach(request, wake),
    });
    const [one, two] = [closing(await serve({ source: from })), closing(await serve({ source: counting }))];
    const mux = closing(await openMux({ path: scratch(), peers: { one: one.link, two: two.link } }));
    const view = mux.open("one/a");
    await mux.sync();
    await expect.poll(() => view.getSnapshot().records).toHaveLength(3);
    const lengths = [];
    view.subscribe(() => lengths.push(view.getSnapshot().records.length));
    const target = closing(await connect(two.link));
    // The mux sees it on both hosts before it is told of the move.
    await stopped(mux, target, "before move.finish", { address: "one/a" });
    await expect.poll(() => mux.call("list", {})).toHaveLength(2);
    await moveSession({ from: mux, address: "one/a", to: target });
    await to.handle(session.row).append(notes(1, 4));
    await expect
      .poll(view.getSnapshot)
      .toMatchObject({ row: { address: "two/a" }, freshness: "live", records: { length: 4 } });
    expect([Math.min(...lengths), Math.min(...asked)]).toEqual([3, 3]);
    expect((await mux.call("list", {})).map(({ address }) => address)).toEqual(["two/a"]);
  });
});
