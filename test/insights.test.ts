import { cpSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { openMux } from "#client";
import { openJournal } from "#journal";
import { serve } from "#server";
import { openInsights } from "../packages/cli/src/exports/insights.ts";
import { openRig, prompt, used } from "./support/insights.ts";
import { closing, scratch } from "./support/scratch.ts";

/** A peer named vm, and search and usage on a machine that keeps copies of it. */
async function withPeer(bounds?) {
  const path = scratch();
  const vm = {
    path,
    journal: undefined,
    server: undefined,
    async start() {
      vm.journal = closing(await openJournal({ path }));
      vm.server = closing(await serve({ source: vm.journal, port: vm.server?.port, token: vm.server?.token }));
    },
    async stop() {
      await vm.server.close();
      await vm.journal.close();
      await expect.poll(async () => (await mux.call("peers", {}))[0].state).not.toBe("connected");
    },
  };
  await vm.start();
  const mux = closing(await openMux({ path: scratch(), peers: { vm: vm.server.link }, bounds }));
  const { host, chat } = await openRig(mux);
  const found = async (text, options?) => (await host.search(text, options)).hits.map(({ address }) => address);
  const output = async (options?) => (await host.usage(options)).totals.output;
  return { vm, mux, host, chat, found, output };
}

const filler = (count: number) =>
  Array.from({ length: count }, () => ({
    type: "note",
    text: Buffer.from(crypto.getRandomValues(new Uint8Array(4000))).toString("hex"),
  }));

test("a peer's chat is searched and counted with its host gone, and said to be stale", async () => {
  const { vm, mux, host, chat, found, output } = await withPeer();
  await (await vm.journal.create({ id: "a", createdAt: 1 })).append([prompt("hello"), used("a", 10)], {
    times: [1, 1],
  });
  await chat("fork", [prompt("hello"), used("a", 10), used("b", 1)]);
  await mux.sync();
  await vm.stop();
  expect(await host.search("hello")).toMatchObject({
    hits: [{ address: "fork" }, { address: "vm/a", freshness: "stale" }],
    gaps: [{ address: "vm/a", stale: true, partial: false }],
  });
  expect([await output(), await output({ address: "vm/a" }), await output({ address: "fork" })]).toEqual([11, 10, 1]);
  expect(await host.usage({ peers: false })).toMatchObject({ sessions: [{ address: "fork", output: 11 }], gaps: [] });
  expect(await found("hello", { peers: false })).toEqual(["fork"]);
});

test("a copy that lets old records go keeps their figures, and search says what it no longer sees", async () => {
  const { vm, mux, host, found, output } = await withPeer({ copyBytes: 400_000 });
  const session = await vm.journal.create({ id: "a" });
  await session.append([prompt("earliest"), used("a", 10)]);
  for (let i = 0; i < 8; i++) {
    await session.append(filler(20));
    await mux.sync();
    await output();
  }
  await session.append([prompt("latest"), used("b", 1)]);
  await mux.sync();
  const { hits, gaps } = await host.search("earliest");
  expect([hits, gaps]).toMatchObject([[], [{ address: "vm/a", partial: true, stale: false, lastSeq: 164 }]]);
  await host.call("insights.rebuild", {});
  expect(await host.usage()).toMatchObject({ totals: { output: 11 }, gaps: [] });
  await mux.call("copy.pin", { address: "vm/a", pinned: true });
  expect([await found("earliest"), await found("latest"), await output()]).toEqual([["vm/a"], ["vm/a"], 11]);
  expect((await host.search("earliest")).gaps).toEqual([]);
});

test("usage says when a copy never held the start of a chat", async () => {
  const { vm, mux, host } = await withPeer({ copyBytes: 200_000 });
  await (await vm.journal.create({ id: "a" })).append([used("a", 10), ...filler(200), used("b", 1)]);
  await mux.sync();
  expect(await host.usage()).toMatchObject({ totals: { output: 1 }, gaps: [{ address: "vm/a", partial: true }] });
});

test("a peer's deleted chat keeps its figures, and a history that a restore replaced is searched but not counted", async () => {
  const { vm, mux, host, found, output } = await withPeer();
  const backup = scratch();
  const deleted = await vm.journal.create({ id: "deleted" });
  await deleted.append([prompt("secret"), used("deleted", 1)]);
  await (await vm.journal.create({ id: "a" })).append([used("kept", 10)]);
  await mux.sync();
  expect(await output()).toBe(11);
  await deleted.remove();
  await mux.sync();
  await vm.stop();
  cpSync(vm.path, backup, { recursive: true });
  await vm.start();
  await (await vm.journal.session("a")).append([prompt("lost"), used("lost", 100)]);
  await (await vm.journal.create({ id: "b" })).append([used("newer", 1000)]);
  await mux.sync();
  expect([await output(), await found("secret")]).toEqual([1111, []]);

  await vm.stop();
  rmSync(vm.path, { recursive: true });
  cpSync(backup, vm.path, { recursive: true });
  await vm.start();
  await (await vm.journal.session("a")).append([prompt("other"), used("other", 10_000), prompt("more")]);
  await mux.sync();
  expect(await output()).toBe(10_011);
  const [rescued] = await found("lost");
  expect(rescued).toMatch(/^rescued\/vm\/a@/);
  await expect(host.usage({ address: rescued })).rejects.toThrow(/rescued/);
  await (await mux.session(rescued)).remove();
  expect([await output(), await found("lost")]).toEqual([10_011, []]);
});

test("of a deleted chat that a restore of a shared journal brings back, only what it has now is counted", async () => {
  const [path, backup, ours, theirs] = [scratch(), scratch(), scratch(), scratch()];
  const using = async (folder, work) => {
    const source = await openJournal({ path });
    const host = await openInsights({ source, path: folder, shared: true });
    return work(host).finally(() => host.close().then(() => source.close()));
  };
  const output = async (host) => (await host.usage()).totals.output;
  await using(theirs, (host) => host.create({ id: "a", events: [used("kept", 1)] }));
  cpSync(path, backup, { recursive: true });
  await using(theirs, async (host) => {
    const session = await host.session("a");
    await session.append([used("lost", 100)]);
    await session.remove();
  });
  expect(await using(ours, output)).toBe(101);
  rmSync(path, { recursive: true });
  cpSync(backup, path, { recursive: true });
  expect(await using(ours, output)).toBe(1);
});
