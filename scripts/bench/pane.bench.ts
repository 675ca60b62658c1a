// The pane in Chromium: how soon it paints offline, how fast a copy reads, how long its tasks are, and its size.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { keptOffline, launchBrowser } from "../../test/support/browser.ts";
import { TestHome } from "../../test/support/cli.ts";
import { reply, turn, update } from "../../test/support/showcase.ts";
import { figure, median, printTable, sideBySide, spread } from "./measure.ts";

const root = join(import.meta.dirname, "../..");
const words = "the retry loop now shares one key so a slow gateway cannot charge a card twice and tests cover it".split(
  " ",
);
const code = "\n\n```ts\nconst key = order.id;\nawait withRetry(() => gateway.pay(order, { key }));\n```\n\n";

/** The `i`th chunk of a reply: mostly words, with paragraphs, lists, marks and code among them. */
function chunk(i: number) {
  if (i % 400 === 399) return code;
  if (i % 40 === 39) return i % 120 === 39 ? "\n\n- " : "\n\n";
  const word = words[(i * 7 + (i >> 5)) % words.length];
  return i % 23 === 0 ? `**${word}** ` : i % 31 === 0 ? `\`${word}\` ` : `${word} `;
}

/** `count` turns of `records` records each. The last reply ends with "The end.". */
function chat(count: number, records: number) {
  return Array.from({ length: count }, (_, n) => {
    const tool = update("tool_call", {
      toolCallId: `${n}`,
      kind: "read",
      title: `Read src/${n}.ts`,
      status: "completed",
    });
    const chunks = Array.from({ length: records - 4 }, (_, i) => reply(chunk((count - n) * 37 + i)));
    return turn(`${n}`, `Prompt ${n}`, tool, ...chunks, reply(n === count - 1 ? "\n\nThe end." : "."));
  }).flat();
}

/** Runs in each page. It notes long tasks, and when the frame that has the last message in sight was painted. */
const observer = `
  window.longTasks = [];
  new PerformanceObserver((list) => longTasks.push(...list.getEntries().map((task) => task.duration))).observe({ type: "longtask" });
  window.firstPaint = new Promise((resolve) => new PerformanceObserver((list) => {
    for (const paint of list.getEntriesByName("first-contentful-paint")) resolve(paint.startTime);
  }).observe({ type: "paint" }));
  window.painted = new Promise((resolve) => {
    const look = () => {
      const last = [...document.querySelectorAll(".reply p")].findLast((p) => p.textContent === "The end.");
      const { top = -1, bottom } = last?.getBoundingClientRect() ?? {};
      if (top >= 0 && bottom <= innerHeight) setTimeout(() => resolve(performance.now()));
      else requestAnimationFrame(look);
    };
    requestAnimationFrame(look);
  });`;

/** Runs in a page of the pane's origin: the copy through the library, and the same chat as one JSON value. */
const readers = `
  import { openMirror } from "./packages/client/src/public.ts";
  const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const openBlobs = () => done(Object.assign(indexedDB.open("blobs"), { onupgradeneeded() { this.result.createObjectStore("chats"); } }));
  const offline = { dial: () => new Promise(() => {}) };
  window.keepAsJson = async (json) => {
    const db = await openBlobs();
    await done(db.transaction("chats", "readwrite").objectStore("chats").put(json, "long"));
    db.close();
  };
  window.readCopy = async () => {
    const start = performance.now();
    const mux = await openMirror(offline, { path: "afterseq", readOnly: true });
    const { records } = await mux.snapshot("long");
    const ms = performance.now() - start;
    await mux.close();
    return { ms, last: records.at(-1) };
  };
  window.readJson = async () => {
    const start = performance.now();
    const db = await openBlobs();
    const records = JSON.parse(await done(db.transaction("chats").objectStore("chats").get("long")));
    const ms = performance.now() - start;
    db.close();
    return { ms, last: records.at(-1) };
  };`;

/** Scrolls up by 400 px a frame for six seconds, then in leaps to the start, which loads every older page. */
const scroll = `(async () => {
  const timeline = document.querySelector(".timeline");
  const smoothUntil = performance.now() + 6000;
  while (![...document.querySelectorAll(".prompt")].some((prompt) => prompt.textContent === "Prompt 0")) {
    timeline.scrollTop -= performance.now() < smoothUntil ? 400 : 20_000;
    await new Promise(requestAnimationFrame);
  }
})()`;

const home = new TestHome();
const browser = await launchBrowser();
try {
  const { url } = await home.serve();
  const daemon = await home.connect();
  // Both end alike, with a screenful, so that what differs is the history behind it.
  const chats = { short: chat(5, 20), long: chat(5000, 20) };
  for (const [id, events] of Object.entries(chats)) await (await daemon.create({ id })).append(events);
  assert.deepEqual([chats.short.length, chats.long.length], [100, 100_000]);
  assert.equal((await daemon.call("row", { address: "long" })).messageCount, 10_000);
  // This waits for the search index, which would otherwise be built while the page is timed.
  await daemon.call("search", { text: "gateway" });

  const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
  await context.addInitScript(observer);
  const page = await context.newPage();
  await page.goto((await home.json(["open", "short"])).url);
  for (const [id, events] of Object.entries(chats)) await keptOffline(page, id, events.length, 1);

  async function open(address: string) {
    await page.goto("about:blank");
    await page.goto(`${url}/#/chat/${address}`);
    return page.evaluate<number>("painted");
  }
  async function longTasksOf(work: () => Promise<unknown>) {
    await page.waitForSelector(".freshness[data-state=live]");
    await sleep(2500);
    await page.evaluate("longTasks.length = 0");
    await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline"] });
    await work();
    const long = await page.evaluate<number[]>("longTasks");
    // A busy machine stretches tasks. Their time on the processor tells that apart from the page's own work.
    const { traceEvents } = JSON.parse(String(await browser.stopTracing()));
    const threads = new Set(traceEvents.filter(({ args }) => args?.name === "CrRendererMain").map(({ tid }) => tid));
    const tasks = traceEvents.filter(({ name, tid }) => name === "RunTask" && threads.has(tid));
    const cpuMs = tasks.reduce((most, { tdur = 0 }) => Math.max(most, tdur / 1000), 0);
    assert.ok(cpuMs > 0);
    return `${long.length} (the longest of all took ${figure(cpuMs)} ms of CPU)`;
  }

  const live = await daemon.create({ id: "live" });
  await live.append(chats.short);
  await open("live");
  const streaming = await longTasksOf(async () => {
    const appends = [
      live.append([{ type: "prompt.submitted", promptId: "p", content: [{ type: "text", text: "Go" }] }]),
    ];
    for (let sent = 0, start = performance.now(); sent < 10_000; await sleep(1)) {
      const due = Math.min(10_000, Math.floor(performance.now() - start)) - sent;
      if (due > 0) appends.push(live.append(Array.from({ length: due }, () => reply(chunk(sent++)))));
    }
    await Promise.all([...appends, live.append([reply("\n\nStreamed.")])]);
    await page.waitForSelector("text=Streamed.");
  });
  await open("long");
  const scrolling = await longTasksOf(() => page.evaluate(scroll));

  const records = [];
  for await (const each of (await daemon.session("long")).read()) records.push(...each.records);
  await home.kill("SIGTERM");
  const paints = await sideBySide({ short: () => open("short"), long: () => open("long") }, 11);
  assert.equal(await page.getAttribute(".freshness", "data-state"), "stale");
  /** The gzipped size of the scripts that were asked for before `moment`. */
  async function scriptKb(moment: string) {
    const paths = await page.evaluate<string[]>(`${moment}.then((at) => performance.getEntriesByType("resource")
      .filter(({ name, startTime }) => /\\.js$/.test(name) && startTime < at)
      .map(({ name }) => new URL(name).pathname))`);
    assert.ok(paths.length > 0);
    return figure(
      paths.reduce((sum, path) => sum + gzipSync(readFileSync(join(root, "dist/pane", path))).length, 0) / 1000,
    );
  }
  const chatKb = await scriptKb("painted");
  await page.goto("about:blank");
  await page.goto(url);
  await page.waitForSelector(".chat-link");
  const listKb = await scriptKb("firstPaint");

  const bundle = await build({
    stdin: { contents: readers, resolveDir: root },
    bundle: true,
    write: false,
    tsconfigRaw: {},
  });
  await page.goto(`${url}/#/setup`);
  await page.evaluate(bundle.outputFiles[0].text);
  await page.evaluate((json) => window.keepAsJson(json), JSON.stringify(records));
  const reader = (name: string) => async () => {
    const { ms, last } = await page.evaluate(`${name}()`);
    assert.deepEqual(last, records.at(-1));
    return ms;
  };
  const reads = await sideBySide({ copy: reader("readCopy"), json: reader("readJson") }, 9);

  printTable(
    ["the pane", "measured", "target"],
    [
      ["navigation to last message, offline, 100 records (ms)", spread(paints.short), ""],
      ["the same, 100,000 records (ms)", spread(paints.long), ""],
      ["ratio", `${figure(median(paints.long) / median(paints.short))}x`, "at most 1.2x"],
      ["open IndexedDB and read the end of the copy, 100,000 records (ms)", spread(reads.copy), ""],
      ["the same chat as one JSON value (ms)", spread(reads.json), ""],
      ["ratio", `${figure(median(reads.json) / median(reads.copy))}x`, "at least 5x"],
      ["tasks over 50 ms: 1,000 chunks a second for 10 s", streaming, "0"],
      ["tasks over 50 ms: scrolling 10,000 messages to their start", scrolling, "0"],
      ["gzipped script before the first paint, of the list (KB)", listKb, "at most 200"],
      ["the same, up to the last message of a chat opened by its address (KB)", chatKb, ""],
    ],
  );
} finally {
  await browser.close();
  await home.close();
}
