import { randomBytes } from "node:crypto";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { chromiumPath, keptOffline } from "./support/browser.ts";
import { scriptedCallback } from "./support/callback-agent.ts";
import { TestHome } from "./support/cli.ts";
import { choose, isFresh, openTab, press, recordStates, send, sharedBrowser, shows } from "./support/pane.ts";
import { notes } from "./support/records.ts";
import { closing, scratch } from "./support/scratch.ts";
import { startHost } from "./support/showcase.ts";
import { ended, repliesOf } from "./support/turns.ts";

describe.skipIf(!chromiumPath)("the pane, when something is out of reach", () => {
  const profile = sharedBrowser();
  const home = new TestHome();
  beforeAll(() => home.serve());
  afterAll(() => home.close());

  /** Starts a host on `folder`, as the daemon's peer `name`. */
  async function startPeer(name: string, folder = scratch(), more = {}) {
    const peer = closing(await startHost(folder, { echo: scriptedCallback }));
    await (await home.connect()).call("peer.add", { name, link: peer.link, ...more });
    return peer;
  }

  test("with the daemon gone a reload paints the list and chats never opened, and they turn live with no empty frame", async () => {
    const { host } = await startPeer("far");
    await (await host.create({ id: "a", title: "Opened" })).append(notes(3));
    const unopened = await host.create({ id: "b", title: "Never opened" });
    await unopened.append(notes(5, 11));
    const page = await openTab(await profile(), home, "far/a");
    await isFresh(page, "live");
    await keptOffline(page, "far/a", 3);
    await keptOffline(page, "far/b", 5);
    await home.kill();

    await page.reload();
    await shows(page, "note 3");
    await page.getByRole("link", { name: "Never opened" }).click();
    await shows(page, "note 15");
    await shows(page, /Offline copy from .*\d:\d\d.*, may be out of date/);

    const states = await recordStates(page);
    await unopened.append(notes(1, 16));
    await home.serve();
    await shows(page, "note 16");
    await isFresh(page, "live");
    const seen = await states();
    expect([seen[0].freshness, seen.at(-1).freshness]).toEqual(["stale", "live"]);
    expect(seen.filter(({ text }) => !text.includes("note 15"))).toEqual([]);
  });

  test("a restored machine's lost records are counted and can be read, and a prompt queued for them is held", async () => {
    const [folder, backup] = [scratch(), join(scratch(), "backup")];
    let peer = await startPeer("vm", folder);
    await (await peer.host.create({ id: "a", agent: "echo" })).append(notes(10));
    await peer.close();
    cpSync(folder, backup, { recursive: true });
    peer = await startPeer("vm", folder, { wake: "echo no quota >&2; exit 1" });
    await (await peer.host.session("a")).append(notes(14, 11));
    const page = await openTab(await profile(), home, "vm/a");
    await shows(page, "note 24");
    await (await home.connect()).call("sync", { peer: "vm" });
    await peer.close();
    await press(page, "Wake vm");
    await shows(page, "no quota");
    await send(page, "go on");
    await shows(page, "Queued until its machine is back");

    const restored = closing(await startHost(backup, { echo: scriptedCallback }));
    const session = await restored.host.session("a");
    await session.append(notes(20, 101));
    const states = await recordStates(page);
    await (await home.connect()).call("peer.add", { name: "vm", link: restored.link });
    await shows(page, "vm was restored, and 14 records exist only here");
    await shows(page, "note 120");
    expect((await states()).filter(({ text }) => /note 2\d\D/.test(text) && /note 1\d\d/.test(text))).toEqual([]);
    await shows(page, "Held.");
    expect(await repliesOf(session)).toEqual([]);
    await press(page, "Send now");
    await shows(page, "echo: go on");

    await page.getByRole("link", { name: "Read them" }).click();
    await isFresh(page, "rescued");
    await shows(page, "note 24");
    expect(await page.getByRole("textbox").count()).toBe(0);
  });

  test("prompts typed offline in two tabs outlast both tabs, and each runs once, in order", async () => {
    const { host } = await startPeer("tabs");
    const session = await host.create({ id: "a", agent: "echo" });
    const { seq } = await session.append(notes(1));
    const context = await profile();
    const first = await openTab(context, home, "tabs/a");
    await isFresh(first, "live");
    await keptOffline(first, "tabs/a", seq);
    const second = await openTab(context, home, "tabs/a");
    await isFresh(second, "live");
    await home.kill();
    await isFresh(second, "stale");

    await send(second, "one");
    await send(first, "two");
    await send(first, "not wanted");
    await second.locator(".waiting", { hasText: "not wanted" }).getByRole("button").click();
    await first.getByText("not wanted").waitFor({ state: "detached" });
    await first.close();
    await expect.poll(() => second.evaluate(async () => (await navigator.locks.query()).pending.length)).toBe(0);
    await send(second, "three");
    await second.getByRole("textbox").fill("half a thought");
    const url = second.url();
    await second.close();

    const third = await context.newPage();
    await third.goto(url);
    await expect.poll(() => third.locator(".waiting .plain").allTextContents()).toEqual(["one", "two", "three"]);
    expect(await third.getByRole("textbox").inputValue()).toBe("half a thought");
    await home.serve();
    await ended(session, 3);
    await third.locator(".waiting").first().waitFor({ state: "detached" });
    expect(await repliesOf(session)).toEqual(["echo: one", "echo: two", "echo: three"]);
  });

  test("Wake resumes a machine, and the prompt that waited for it runs", async () => {
    const [folder, woken] = [scratch(), join(scratch(), "woken")];
    const peer = await startPeer("asleep", folder, { wake: `touch '${woken}'` });
    await (await peer.host.create({ id: "a", agent: "echo" })).append(notes(1));
    const page = await openTab(await profile(), home, "asleep/a");
    await isFresh(page, "live");
    await peer.close();
    await isFresh(page, "stale");
    await send(page, "morning");
    await shows(page, "Queued until its machine is back");
    expect(existsSync(woken)).toBe(false);
    await press(page, "Wake asleep");
    await expect.poll(() => existsSync(woken)).toBe(true);
    await shows(page, "Waking…");
    closing(await startHost(folder, { echo: scriptedCallback }, peer));
    await shows(page, "echo: morning");
    await isFresh(page, "live");
    await expect.poll(() => page.locator(".offline-note, .waiting, .problem").count()).toBe(0);
  });

  test("a chat that moves while it is open goes on at its new address, with its draft", async () => {
    const [{ host }] = [await startPeer("from"), await startPeer("to")];
    await (await host.create({ id: "a", agent: "echo" })).append(notes(1));
    const page = await openTab(await profile(), home, "from/a");
    await isFresh(page, "live");
    for (const [address, peer] of [
      ["from/a", "to"],
      ["to/a", "."],
      ["a", "from"],
    ]) {
      await page.getByRole("textbox").fill(`left ${address}`);
      const moved = await (await home.connect()).call("move", { address, peer });
      await page.waitForURL(`**/#/chat/${moved.address}`);
      await isFresh(page, "live");
      await shows(page, "note 1");
      expect(await page.getByRole("textbox").inputValue()).toBe(`left ${address}`);
    }
    await press(page, "Send");
    await shows(page, "echo: left a");
  });

  test("an event that is too big for the copy is fetched once its host is back", async () => {
    const folder = scratch();
    const peer = await startPeer("stub", folder);
    const session = await peer.host.create({ id: "a" });
    await session.append([{ type: "blob", text: "the big one", data: randomBytes(9_000_000).toString("base64") }]);
    await session.append(notes(1));
    await (await home.connect()).call("sync", { peer: "stub" });
    await peer.close();
    const page = await openTab(await profile(), home, "stub/a");
    await press(page, "Fetch it");
    await page.locator(".notice .problem").waitFor();
    closing(await startHost(folder, {}, peer));
    await isFresh(page, "live");
    await press(page, "Fetch it");
    await shows(page, "the big one");
    await shows(page, "note 1");
    expect(await page.locator(".notice").count()).toBe(0);
  });

  test("a copy that does not reach the start says so", async () => {
    const peer = await startPeer("big");
    const session = await peer.host.create({ id: "a" });
    // Random bytes do not compress, so this takes the chat past the bound of a copy.
    for (let i = 0; i < 3; i++)
      await session.append([{ type: "blob", data: randomBytes(4_000_000).toString("base64") }]);
    await session.append(notes(2));
    await (await home.connect()).call("sync", { peer: "big" });
    await peer.close();
    const page = await openTab(await profile(), home, "big/a");
    await shows(page, "This copy does not reach the start");
    await shows(page, "note 2");
  });

  const faults = {
    hangs: () => {
      IDBFactory.prototype.open = () => new EventTarget();
    },
    "is full": () => {
      IDBObjectStore.prototype.put = () => {
        throw new DOMException("Full", "QuotaExceededError");
      };
    },
    "is cleared": () => {},
    // As on plain HTTP beyond loopback.
    "cannot be locked": () => {
      delete Navigator.prototype.locks;
      delete Navigator.prototype.serviceWorker;
    },
  };

  test.each(Object.keys(faults))("live chat works when IndexedDB %s", async (fault) => {
    const name = fault.replaceAll(" ", "-");
    const { host } = await startPeer(name);
    await (await host.create({ id: "a", agent: "echo" })).append(notes(2));
    const context = await profile();
    await context.addInitScript(faults[fault]);
    const page = await openTab(context, home, `${name}/a`);
    await shows(page, "note 2");
    if (fault === "is cleared") {
      await keptOffline(page, `${name}/a`, 2);
      const devtools = await context.newCDPSession(page);
      await devtools.send("Storage.clearDataForOrigin", { origin: home.daemon.url, storageTypes: "indexeddb" });
      await page.evaluate(() => location.assign("#/"));
      await page.getByRole("heading", { name: "Recent" }).waitFor();
      await page.goBack();
    }
    await send(page, "hello");
    await shows(page, "echo: hello");
    await shows(page, "note 1");
  });

  test("signing out in one tab signs out all, and leaves no token, copy or draft", async () => {
    const { host } = await startPeer("out");
    await (await host.create({ id: "a", agent: "echo" })).append(notes(1));
    const context = await profile();
    const first = await openTab(context, home, "out/a");
    await first.getByRole("textbox").fill("a draft");
    await keptOffline(first, "out/a", 1);
    const second = await openTab(context, home);
    await choose(second, "Pane menu", "Sign out");
    await press(second, "Sign out");
    for (const page of [first, second]) await shows(page, "Sign in to afterseq");
    const kept = async () => [localStorage.length, sessionStorage.length, await indexedDB.databases()];
    await expect.poll(() => first.evaluate(kept)).toEqual([0, 0, []]);
  });
});
