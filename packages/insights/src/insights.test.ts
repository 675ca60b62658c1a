import { expect, onTestFinished, test } from "vitest";
import { Host, wrapSource } from "#core";
import { openJournal } from "#journal";
import { prompt, used } from "../../../test/support/insights.ts";
import { closing, scratch } from "../../../test/support/scratch.ts";
import { openInsights } from "../../cli/src/exports/insights.ts";

/** Search and usage whose reading of the chat "long" has begun in the background, and goes on only after `release`. */
async function withStalledChat(shared: boolean) {
  const journal = closing(await openJournal({ path: scratch() }));
  await journal.create({ id: "long", events: [prompt("hello"), used("long", 100), used("both", 10)] });
  let release: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  let stalled = false;
  const page = async (request) => {
    stalled ||= request.address === "long";
    if (request.address === "long") await released;
    return journal.source.page(request);
  };
  const source = new Host(wrapSource(journal.source, { page }));
  const host = closing(await openInsights({ source, path: scratch(), shared }));
  onTestFinished(release);
  await expect.poll(() => stalled, { timeout: 10_000 }).toBe(true);
  return { host, release };
}

test.for([false, true])(
  "one chat is searched, counted and deleted while another is read (shared: %s)",
  async (shared) => {
    const { host, release } = await withStalledChat(shared);
    const events = (id: string) => [prompt("hello"), used(id, 1), used("both", 10)];
    for (const id of ["searched", "counted", "deleted"]) await host.create({ id, events: events(id) });
    expect((await host.search("hello", { address: "searched" })).hits).toMatchObject([{ address: "searched" }]);
    expect((await host.call("usage.calls", { address: "counted" })).calls).toHaveLength(2);
    await (await host.session("deleted")).remove();
    release();
    const { totals, sessions } = await host.usage();
    expect(totals.output).toBe(113);
    expect(sessions.find(({ address }) => address === "deleted")).toMatchObject({ deleted: true, output: 1 });
  },
);

test("a chat that is being read is deleted only once its figures are taken", async () => {
  const { host, release } = await withStalledChat(false);
  const removed = (await host.session("long")).remove();
  await (await host.create({ id: "short", events: [used("short", 1)] })).remove();
  expect(await host.list()).toMatchObject([{ address: "long" }]);
  release();
  await removed;
  expect((await host.usage()).totals.output).toBe(111);
});

test("a call that many chats hold counts once when they are read side by side", async () => {
  const journal = closing(await openJournal({ path: scratch() }));
  const host = closing(await openInsights({ source: journal, path: scratch() }));
  const create = (_, i: number) => host.create({ events: [used("all", 1000), used(`own${i}`, 1)] });
  const sessions = await Promise.all(Array.from({ length: 40 }, create));
  await Promise.all(sessions.map((session) => session.remove()));
  expect((await host.usage()).totals.output).toBe(1040);
});
