import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { chromiumPath } from "./support/browser.ts";
import { scriptedCallback } from "./support/callback-agent.ts";
import { TestHome } from "./support/cli.ts";
import { choose, isFresh, openTab, press, recordStates, send, sharedBrowser, shows } from "./support/pane.ts";
import { notes } from "./support/records.ts";
import { reply, stageShowcase, startHost, turn, update } from "./support/showcase.ts";

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

describe.skipIf(!chromiumPath)("the pane", () => {
  const profile = sharedBrowser();
  const home = new TestHome();
  let daemon;
  let vm;
  let devbox;
  beforeAll(async () => {
    await home.serve();
    daemon = await home.connect();
    vm = await startHost(join(home.root, "vm"), { echo: scriptedCallback });
    await daemon.call("peer.add", { name: "vm", link: vm.link });
  });
  afterAll(async () => {
    await Promise.all([vm?.close(), devbox?.close()]);
    await home.close();
  });

  test("a chat is started on a peer, approved, answered, queued, stopped, renamed, pinned and deleted", async () => {
    const page = await openTab(await profile(), home);
    await press(page, "New chat");
    await page.getByRole("combobox", { name: "Machine" }).selectOption("vm/");
    await press(page, "Start");
    await send(page, "ask Delete the cache?; question Which branch?; hang");
    await page.locator(".request").getByText("Delete the cache?").waitFor();
    await expect.poll(() => page.title()).toMatch(/^\(1\) /);
    await page.getByRole("link", { name: "Needs approval" }).waitFor();
    await press(page, "Allow");
    await shows(page, "answer: allow");
    await page.getByLabel("Your answer").fill("main");
    await press(page, "Answer");
    await shows(page, "answer: main");
    await expect.poll(() => page.title()).not.toMatch(/^\(/);

    const file = { name: "shot.png", mimeType: "image/png", buffer: Buffer.from(pixel, "base64") };
    await page.setInputFiles("input[type=file]", { ...file, name: "a.zip", mimeType: "application/zip" });
    await shows(page, "a.zip is not a PNG");
    await page.setInputFiles("input[type=file]", file);
    await page.getByRole("img", { name: "shot.png" }).waitFor();
    await send(page, "next");
    await shows(page, "Queued until this turn ends");
    await press(page, "Stop");
    await shows(page, /^Stopped/);
    await shows(page, "echo: next");
    expect(await page.getAttribute(".prompt img", "src")).toBe(`data:image/png;base64,${pixel}`);

    await choose(page, "Chat menu", "Rename");
    await page.waitForSelector("input[name=title]:focus");
    await page.keyboard.type("Renamed\n");
    await page.getByRole("heading", { name: "Renamed" }).waitFor();
    await choose(page, "Chat menu", "Pin");
    await page.getByRole("img", { name: "Pinned" }).waitFor();
    expect(await daemon.list()).toMatchObject([{ title: "Renamed", pinned: true }]);
    await choose(page, "Chat menu", "Delete");
    await press(page, "Delete");
    await expect.poll(() => vm.host.list()).toEqual([]);
  });

  test("a request in a chat that is not on the screen raises a notification", async () => {
    const session = await vm.host.create({ id: "notify", title: "Deploy", agent: "echo" });
    const page = await openTab(await profile({ permissions: ["notifications"] }), home);
    await page.evaluate(() => {
      window.shown = [];
      ServiceWorkerRegistration.prototype.showNotification = async (title, { body }) =>
        window.shown.push([title, body]);
    });
    await choose(page, "Pane menu", "Notify me");
    await page.waitForFunction(() => localStorage["afterseq.notify"]);
    await session.send("ask Push to production?");
    await expect.poll(() => page.evaluate(() => window.shown)).toEqual([["Deploy", "Push to production?"]]);
    await page.getByRole("link", { name: "1 chat waits for you" }).click();
    await press(page, "Reject");
    await shows(page, "answer: reject");
  });

  test("a recreated session never shows together with the one before it", async () => {
    const old = await vm.host.create({ id: "again" });
    await old.append([{ type: "note", text: "old life" }]);
    const page = await openTab(await profile(), home, "vm/again");
    await shows(page, "old life");
    const states = await recordStates(page);
    await old.remove();
    const now = await vm.host.create({ id: "again" });
    await now.append([1, 2].map((n) => ({ type: "note", text: `new life ${n}` })));
    await shows(page, "new life 2");
    await shows(page, "new life 1");
    expect((await states()).filter(({ text }) => text.includes("old") && text.includes("new"))).toEqual([]);
    await now.remove();
    await shows(page, "There is no such chat");
  });

  test("a long chat draws only what is in sight, follows the end only from there, and loads older pages in place", async () => {
    const session = await daemon.create({ id: "long" });
    const turns = (from, count) =>
      Array.from({ length: count }, (_, i) => from + i).flatMap((n) =>
        turn(`${n}`, `prompt ${n}`, reply(`reply ${n}.`), reply("\n\nMore.".repeat(n % 4))),
      );
    await session.append(turns(1, 600));
    const page = await openTab(await profile(), home, "long");
    const inSight = (text) =>
      page.evaluate((text) => {
        const { top, bottom } = document.querySelector(".timeline").getBoundingClientRect();
        const box = [...document.querySelectorAll(".line p")]
          .find((p) => p.textContent === text)
          ?.getBoundingClientRect();
        return box?.top >= top && box.bottom <= bottom;
      }, text);
    await expect.poll(() => inSight("reply 600.")).toBe(true);
    await session.append(turns(601, 5));
    await expect.poll(() => inSight("reply 605.")).toBe(true);
    expect(await page.locator(".line").count()).toBeLessThan(50);
    // As when a request's card or a phone's keyboard comes up.
    await page.setViewportSize({ width: 1280, height: 450 });
    await expect.poll(() => inSight("reply 605.")).toBe(true);

    // Jumps to the top, and follows the prompt that is there through every frame until older ones are above it.
    const places = await page.evaluate(async () => {
      const timeline = document.querySelector(".timeline");
      const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      const height = timeline.scrollHeight;
      timeline.scrollTop = 0;
      while (!document.querySelector('.line[data-index="0"]') && timeline.scrollHeight < height + 5000) await frame();
      const { top } = timeline.getBoundingClientRect();
      const prompt = [...document.querySelectorAll(".prompt")].find((each) => each.getBoundingClientRect().top > top);
      const tops = [];
      for (let after = 0; after < 5; after += timeline.scrollHeight > height + 5000 ? 1 : 0) {
        tops.push(prompt.isConnected && Math.round(prompt.getBoundingClientRect().top));
        await frame();
      }
      return { tops: [...new Set(tops)], text: prompt.textContent };
    });
    expect(places.tops).toEqual([expect.any(Number)]);

    await session.append(turns(606, 1));
    await page.getByRole("link", { name: "1,212 messages" }).waitFor();
    expect(await inSight(places.text)).toBe(true);
    await press(page, "Go to the end");
    await expect.poll(() => inSight("reply 606.")).toBe(true);
    await page.evaluate(() => location.assign("#/chat/long?seq=10"));
    await expect.poll(() => inSight("reply 3.")).toBe(true);
  });

  test("hostile text stays text, runs nothing and fetches nothing", async () => {
    const bait = `${home.daemon.url}/bait`;
    const html = `<img src="${bait}" onerror="window.ran=1"><script>window.ran=1</script>`;
    const session = await daemon.create({ id: "a?b#c%d <i>", title: html });
    const markdown = [
      html,
      `![pixel](${bait}.png) [run](javascript:window.ran=1) [page](data:text/html,x) [fine](${bait})`,
      `\`\`\`html\n${html}\n\`\`\``,
      `![vector](data:image/svg+xml;base64,${btoa(`<svg><image href="${bait}"/></svg>`)})`,
    ];
    await session.append([
      ...turn("1", html, reply(`${">".repeat(20_000)} deep`)),
      ...turn("2", "slow", reply(`${"*a _b [c".repeat(5000)} end`)),
      ...turn(
        "3",
        html,
        reply(markdown.join("\n\n")),
        update("agent_message_chunk", { content: { type: "image", mimeType: "image/png", uri: bait, data: "" } }),
        update("agent_message_chunk", { content: { type: "image", mimeType: "image/png", data: pixel } }),
        update("tool_call", { toolCallId: "t", title: html, content: [{ type: "diff", path: html, newText: html }] }),
        { type: "constructor", payload: html },
      ),
    ]);
    // With the policy off, so that it is the drawing that is tested, and not what stands behind it.
    const context = await profile({ bypassCSP: true, viewport: { width: 1280, height: 1600 } });
    const requests = [];
    context.on("request", (request) => requests.push(request.url()));
    const page = await openTab(context, home, session.address);
    await page.locator(".step-head").last().click();
    await page.locator(".step-head").first().click();
    await page.waitForSelector(".diff");
    await page.waitForSelector(".hljs-name");
    expect(await page.locator("h1").textContent()).toBe(html);
    expect(await page.locator(".reply pre").last().textContent()).toBe(html);
    const attributes = (selector, name) => page.$$eval(selector, (all, name) => all.map((each) => each[name]), name);
    expect(await attributes(".timeline a", "href")).toEqual([`${bait}.png`, bait, bait]);
    expect(await attributes(".timeline img", "src")).toEqual([`data:image/png;base64,${pixel}`]);
    await page.evaluate(() => location.assign(`${location.hash}?seq=2`));
    await shows(page, />>> deep/);
    expect(await page.locator("main script, main .problem").count()).toBe(0);
    expect(await page.evaluate(() => window.ran)).toBeUndefined();
    expect(requests.filter((url) => url.includes("bait"))).toEqual([]);
  });

  test("the token leaves the address bar, and a lesser one gets a pane with only what it may do", async () => {
    await (await daemon.create({ id: "own", title: "Own chat" })).append(notes(1));
    await vm.host.create({ id: "theirs", title: "Their chat", agent: "echo" });
    const page = await (await profile()).newPage();
    await page.goto(`${home.daemon.url}/#token=${home.daemon.linkToken}`);
    await page.getByText("To see its peers' too").waitFor();
    expect(page.url()).toBe(`${home.daemon.url}/#/`);
    await page.locator("nav").getByText("Own chat", { exact: true }).waitFor();
    expect(await page.getByText("Their chat").count()).toBe(0);

    const { link } = await daemon.call("token.add", { name: "reader", scope: "read", peers: true });
    await page.goto(`${link}&chat=vm/theirs`);
    await page.getByText("This sign-in can only read.").waitFor();
    await isFresh(page, "live");
    await press(page, "Chat menu");
    expect(await page.getByRole("menuitem").allTextContents()).toEqual(["Usage"]);
    expect(await page.getByRole("textbox").count()).toBe(0);

    await daemon.call("token.remove", { name: "reader" });
    await shows(page, "does not accept this browser's token");
    await page.getByLabel("Link or token").fill(`${home.daemon.url}/#token=${home.daemon.ownerToken}`);
    await press(page, "Sign in");
    await page.getByRole("button", { name: "New chat" }).first().waitFor();
  });

  test("the keyboard alone finds a message, changes chat and answers, and axe finds nothing serious on the way", async () => {
    devbox = await stageShowcase(home);
    const page = await openTab(await profile(), home, "devbox/retry");
    await page.evaluate(readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8"));
    async function audit(colorScheme: "light" | "dark", width: number) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 900 });
      const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"] }));
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      expect(serious.map(({ id, nodes }) => [id, nodes.map(({ html }) => html)])).toEqual([]);
    }
    await page.getByRole("button", { name: "Edit src/billing" }).click();
    await page.getByRole("button", { name: "Subagent" }).click();
    for (const selector of [".diff", ".nested", ".hljs-keyword", ".request"]) await page.waitForSelector(selector);
    await audit("dark", 390);
    await audit("light", 1280);

    await page.keyboard.press("m");
    await page.keyboard.press("Enter");
    await page.locator(".request").waitFor({ state: "detached" });
    await page.keyboard.press("Alt+ArrowDown");
    await shows(page, "1 of 3 done");
    await audit("dark", 1280);

    await page.keyboard.press("Control+k");
    await page.waitForSelector("input[type=search]:focus");
    await page.keyboard.type("idempotency");
    await page.waitForSelector(".hit mark");
    await audit("light", 390);
    await page.keyboard.press("Enter");
    await page.locator(".found .markdown").getByText("missing idempotency key").waitFor();

    await page.evaluate(() => location.assign("#/usage"));
    await page
      .getByRole("img", { name: /claude-sonnet-4-5: \$\d/ })
      .first()
      .waitFor();
    await audit("dark", 1280);
  });
});
