import { expect, test } from "vitest";
import { connect, openMux } from "#client";
import { openJournal } from "#journal";
import { serve } from "#server";
import { closing, notes, readAll, scratch } from "./support/scratch.ts";

test("a chat is journaled, copied, read while its host is gone, and caught up", async () => {
  const [path, copies] = [scratch(), scratch()];
  let journal = closing(await openJournal({ path }));
  let server = closing(await serve({ source: journal }));
  const host = closing(await connect(server.link));
  const session = await host.create({ id: "a", title: "Fix the build" });
  await Promise.all(notes(3000).map((event) => session.append([event])));
  expect((await readAll(session)).map(({ event }) => event)).toEqual(notes(3000));

  let mux = closing(await openMux({ path: copies, peers: { vm: server.link } }));
  await mux.sync();
  expect(await mux.snapshot("vm/a")).toMatchObject({
    freshness: "live",
    firstSeq: 2501,
    lastSeq: 3000,
    hasOlder: true,
  });
  await Promise.all([mux.close(), server.close(), journal.close()]);

  mux = closing(await openMux({ path: copies, peers: { vm: server.link } }));
  expect(await mux.snapshot("vm/a")).toMatchObject({ freshness: "stale", lastSeq: 3000, syncedAt: expect.any(Number) });
  const view = mux.open("vm/a");
  await expect.poll(() => view.getSnapshot().records.at(-1)?.seq).toBe(3000);

  journal = closing(await openJournal({ path }));
  server = closing(await serve({ source: journal, port: server.port, token: server.token }));
  await session.append(notes(5, 3001));
  await expect.poll(() => view.getSnapshot().records.at(-1)?.seq).toBe(3005);
  expect(view.getSnapshot().freshness).toBe("live");
  while (view.getSnapshot().hasOlder) await view.loadOlder();
  expect(view.getSnapshot().records.map(({ event }) => event)).toEqual(notes(3005));

  await session.remove();
  await (await host.create({ id: "a" })).append(notes(1, 7));
  await expect.poll(() => view.getSnapshot().records.map(({ event }) => event)).toEqual(notes(1, 7));
  expect(await journal.verify()).toEqual({ sessions: 1, records: 1, damage: [] });
});

async function connected() {
  const journal = closing(await openJournal({ path: scratch() }));
  return closing(await connect(closing(await serve({ source: journal })).link));
}

test("appends that travel together each get their own cursor, in the order of their calls", async () => {
  const host = await connected();
  const [a, b] = [await host.create({ id: "a" }), await host.create({ id: "b" })];
  let next = 1;
  const appends = Array.from({ length: 400 }, (_, i) => {
    const events = notes(1 + (i % 3), next);
    next += events.length;
    if (i % 150 === 0) b.append(notes(1));
    return a.append(events, i % 170 === 0 ? { key: `k${i}` } : {}).then((head) => ({ ...head, last: events.at(-1) }));
  });
  const heads = await Promise.all(appends);
  expect((await readAll(a)).map(({ event }) => event)).toEqual(notes(next - 1));
  for (const { seq, cursor, last } of heads.filter((_, i) => i % 7 === 0)) {
    expect(last).toEqual(notes(1, seq)[0]);
    expect(await readAll(a, { after: cursor })).toHaveLength(next - 1 - seq);
  }
});

test("a bad append is refused alone, among good ones of the same tick", async () => {
  const session = await (await connected()).create();
  const deep = { type: "deep", value: JSON.parse(`${"[".repeat(300)}${"]".repeat(300)}`) };
  const bad = [{ text: "no type" }, deep, { type: "x", toJSON: () => 5 }, Object.create({ type: "inherited" })];
  const results = await Promise.allSettled(
    bad.flatMap((event, i) => [session.append(notes(1, i + 1)), session.append([event])]),
  );
  expect(results.map(({ status }) => status)).toEqual(bad.flatMap(() => ["fulfilled", "rejected"]));
  expect((await readAll(session)).map(({ event }) => event)).toEqual(notes(4));
});

test("an event is stored as it was when it was appended, and a remove keeps its place among appends", async () => {
  const session = await (await connected()).create();
  const event = { type: "count", n: 0 };
  await Promise.all([1, 2, 3].map((n) => session.append([Object.assign(event, { n })])));
  expect((await readAll(session)).map(({ event }) => event.n)).toEqual([1, 2, 3]);
  const [before] = await Promise.all([session.append(notes(1)), session.remove()]);
  expect(before.seq).toBe(4);
});

test("a huge append keeps its place among others, and lets timers run while it is sealed", async () => {
  const journal = closing(await openJournal({ path: scratch() }));
  const session = await journal.create();
  const appends = Promise.all([
    session.append(notes(1)),
    session.append(notes(150_000, 2)),
    session.append(notes(1, 150_002)),
  ]);
  let ticks = 0;
  const timer = setInterval(() => ticks++, 0);
  expect((await appends).map(({ seq }) => seq)).toEqual([1, 150_001, 150_002]);
  clearInterval(timer);
  expect(ticks).toBeGreaterThan(15);
  expect(await journal.verify()).toMatchObject({ records: 150_002, damage: [] });
});
