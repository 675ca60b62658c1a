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
