import { expect, test } from "vitest";
import { parseCursor } from "#core";
import { TestHome } from "./support/cli.ts";
import { hasPostgres, PostgresProxy } from "./support/postgres.ts";
import { closing, notes, readAll } from "./support/scratch.ts";
import { scriptedCommand } from "./support/scripted-agent.ts";
import { eventsOf, usePostgres } from "./support/stores.ts";

const places = usePostgres();

test.runIf(hasPostgres)("two daemons on a database share tokens, cursors and an agent's turns", async () => {
  const place = await places.place();
  const db = closing(await PostgresProxy.create(places.server)).url(place.database, "afterseq:hunter2");
  const homes = [closing(new TestHome()), closing(new TestHome())];
  const served = await Promise.all([homes[0].serve(["--db", db]), homes[1].serve([], { env: { AFTERSEQ_DB: db } })]);
  const [one, two] = await Promise.all(homes.map((home) => home.connect()));
  const atTwo = (token) => homes[1].connect(`${served[1].url}/#token=${token}`);

  const plain = await one.create({ id: "plain" });
  const { cursor } = await plain.append(notes(1));
  const other = (await atTwo(served[0].token)).handle(plain.row);
  await other.append(notes(1, 2));
  expect(eventsOf(await readAll(other, { after: cursor }))).toEqual(notes(1, 2));
  const { token } = await homes[0].json(["token", "add", "reader", "--scope", "read"]);
  await expect.poll(async () => (await atTwo(token)).list()).toHaveLength(1);

  const { root } = homes[0];
  const addAgent = (host) => host.call("agent.add", { name: "bot", command: scriptedCommand, root });
  await addAgent(one);
  const chat = await one.create({ id: "chat", agent: "bot", cwd: root });
  const there = two.handle(chat.row);
  const row = async () => (await two.session("chat")).row;
  const reasons = async () =>
    eventsOf(await readAll(there)).flatMap((event) => (event.type === "prompt.completed" ? [event.reason] : []));
  await chat.send("ask");
  await expect.poll(row).toMatchObject({ status: "awaiting_approval" });
  // Only now, so that the lease is surely the first daemon's.
  await addAgent(two);
  const [{ requestId, options }] = (await row()).requests;
  await there.answer(requestId, { optionId: options[0].optionId });
  await expect.poll(reasons).toEqual(["end_turn"]);

  await there.send("hang");
  await expect.poll(row).toMatchObject({ status: "running" });
  await homes[0].kill();
  await there.send("again");
  await expect.poll(reasons).toEqual(["end_turn", "interrupted", "end_turn"]);

  const status = await homes[1].json(["status"]);
  const said = JSON.stringify([status, served.map(({ running }) => [running.stdout, running.stderr])]);
  expect([said.includes("postgres"), said.includes("hunter2")]).toEqual([true, false]);
});

test.runIf(hasPostgres)(
  "a move from level to a database is finished after both daemons are killed in the middle of it",
  async () => {
    const { db, database } = await places.place();
    const proxy = closing(await PostgresProxy.create(places.server));
    const [home, target] = [closing(new TestHome()), closing(new TestHome())];
    const [, { link }] = await Promise.all([home.serve(), target.serve(["--db", proxy.url(database)])]);
    let host = await home.connect();
    await host.call("peer.add", { name: "db", link });
    const session = await host.create({ id: "a" });
    const { digest } = parseCursor((await session.append(notes(1000))).cursor);
    const records = await readAll(session);
    const head = Buffer.alloc(16);
    head.writeDoubleBE(digest, head.writeDoubleBE(1000));
    // The second commit of an arrival is the one with its records. Its reply never comes.
    const received = new Promise((resolve) => {
      proxy.cutWhen = (sent) => {
        if (!sent.includes(head)) return undefined;
        resolve(null);
        return "reply";
      };
    });
    const moving = host.call("move", { address: "a", peer: "db" }).catch(({ code }) => code);
    await received;
    await Promise.all([home.kill(), target.kill()]);
    await Promise.all([home.serve(), target.serve(["--db", db])]);
    expect(await moving).toEqual(expect.any(String));

    host = await home.connect();
    const there = await target.connect();
    expect([await there.list(), (await host.session("a")).row.movingTo]).toEqual([[], expect.any(String)]);
    expect(await home.json(["move", "a", "db"])).toMatchObject({ address: "db/a", lastSeq: 1000 });
    expect(await readAll(there.handle(session.row))).toEqual(records);
    await expect(host.session("a")).rejects.toMatchObject({ code: "not_found" });
  },
);
